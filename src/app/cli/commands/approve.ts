import { type Command, Option } from "commander";
import { parseUnits } from "../../../kernel/model/action/amount.ts";
import { formatMoney, parseMoney } from "../../../kernel/model/money.ts";
import { outcomeSentence } from "../../../kernel/model/outcome.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import type { ActionRecord } from "../../api/action-record.ts";
import { actionText, latestOutcome, waitingLines } from "../action-text.ts";
import { connect, route } from "../client.ts";
import { wrongUse } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { wholeNumber } from "../options.ts";
import { confirm, output, plain, show } from "../output.ts";

interface VoteFlags {
  comment?: string;
  hash?: string;
  yes?: boolean;
}

interface StandingFlags {
  calls?: number;
  amount?: string;
  total?: string;
  for?: string;
}

function outcome(record: ActionRecord): string {
  const { id, status, ends_at } = record;
  if (status === "pending")
    return [`Your approval is recorded. ${id} still waits for:`, ...waitingLines(record)].join("\n  ");
  if (status === "approved")
    return record.run
      ? "Approved. It runs by itself."
      : `Approved. The agent can run exactly this until ${ends_at}.`;
  const latest = latestOutcome(record);
  return latest ? outcomeSentence(latest, `The call of ${id}`) : `${id} is ${status}.`;
}

/** A standing grant's total in minor units. `--amount 250` is $2.50, so `--amount 250.00` is refused. */
function totalOf(record: ActionRecord, { amount, total }: StandingFlags): string | undefined {
  const { currency } = record;
  if (amount !== undefined && (parseUnits(amount) === null || (currency && !/^\d+$/.test(amount))))
    throw wrongUse(
      currency
        ? `--amount is a whole number of minor units. For a sum in ${currency}, use --total.`
        : "--amount is a plain number, such as 9000.",
    );
  if (
    currency &&
    record.amount !== null &&
    formatMoney(record.amount, record) !== record.money &&
    total !== undefined
  )
    throw wrongUse(`This service has its own minor unit for ${currency}. Use --amount.`);
  if (total === undefined) return amount;
  if (!currency)
    throw wrongUse("This action has no currency. Give --amount, in the units of its own amount.");
  const parsed = parseMoney(total, record);
  if (isRefusal(parsed)) throw wrongUse(parsed.detail);
  return parsed;
}

async function castVote(
  features: CliFeature[],
  word: string,
  id: string,
  flags: VoteFlags,
  asked?: StandingFlags,
): Promise<void> {
  const client = connect();
  const record = await client.get<ActionRecord>(route`/actions/${id}`);
  const standing = asked && { calls: asked.calls, amount: totalOf(record, asked), for: asked.for };
  const total =
    standing?.amount === undefined ? "" : `, for a total of ${formatMoney(standing.amount, record)}`;
  const further = standing && `${standing.calls} more calls on its target within ${standing.for}${total}`;
  if (!output.json) console.log(`${plain(actionText(record, features))}\n`);
  if (record.status === "pending")
    await confirm(`Do you ${word} this${further ? `, and ${further}` : ""}?`, flags);
  const vote = { action_hash: flags.hash ?? record.action_hash, comment: flags.comment, standing };
  const recorded = await client.post<ActionRecord>(route`/actions/${id}/${word}`, vote);
  show(
    recorded,
    () => outcome(recorded) + (further ? `\nYou also agreed to ${further}. See: countersign grants` : ""),
  );
}

async function withdraw(id: string, { comment }: VoteFlags): Promise<void> {
  const record = await connect().post<ActionRecord>(route`/actions/${id}/withdraw`, { comment });
  const state =
    record.status === "pending"
      ? [`${id} waits for:`, ...waitingLines(record)].join("\n  ")
      : `${id} is ${record.status}.`;
  show(record, () => `Your approval is withdrawn. ${state}`);
}

function voteCommand(program: Command, word: string): Command {
  return program
    .command(`${word} <action-id>`)
    .description(`show a waiting action, then ${word} exactly what was shown`)
    .option("-m, --comment <text>", "for the record and the agent")
    .option("--hash <hash>", "only if the action has this hash")
    .option("-y, --yes", "do not ask");
}

export function addVoteCommands(program: Command, features: CliFeature[]): void {
  voteCommand(program, "approve")
    .option(
      "--calls <n>",
      "a standing grant: also allow this many more calls on the same target",
      wholeNumber(1, 100_000),
    )
    .option("--for <duration>", "how long the standing grant lasts, such as 8h")
    .option("--total <sum>", "the standing grant's total as money, such as 250.00 (default: the rule's)")
    .addOption(
      new Option("--amount <units>", "or in the policy's units, such as 25000 for $250.00").conflicts(
        "total",
      ),
    )
    .action((id: string, { calls, amount, total, for: lasts, ...flags }: VoteFlags & StandingFlags) => {
      if ([calls, amount, total, lasts].every((flag) => flag === undefined))
        return castVote(features, "approve", id, flags);
      if (!calls || !lasts) throw wrongUse("A standing grant needs both --calls and --for.");
      return castVote(features, "approve", id, flags, { calls, amount, total, for: lasts });
    });
  voteCommand(program, "deny").action((id: string, flags: VoteFlags) =>
    castVote(features, "deny", id, flags),
  );
  program
    .command("withdraw <action-id>")
    .description("take back your approval, if it has not been used")
    .option("-m, --comment <text>", "for the record and the agent")
    .action(withdraw);
}
