import type { Command } from "commander";
import type { ActionRecord } from "../../api/action-record.ts";
import { actionText, waitingLines } from "../action-text.ts";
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
  for?: string;
}

function outcome(record: ActionRecord): string {
  const { id, status, ends_at } = record;
  if (status === "pending")
    return [`Your approval is recorded. ${id} still waits for:`, ...waitingLines(record)].join("\n  ");
  return status === "approved"
    ? `Approved. The agent can run exactly this until ${ends_at}.`
    : `${id} is ${status}.`;
}

async function castVote(
  features: CliFeature[],
  word: string,
  id: string,
  flags: VoteFlags,
  standing?: StandingFlags,
): Promise<void> {
  const client = connect();
  const record = await client.get<ActionRecord>(route`/actions/${id}`);
  const more = standing ? `, and ${standing.calls} more calls on its target within ${standing.for}` : "";
  if (!output.json) console.log(`${plain(actionText(record, features))}\n`);
  if (record.status === "pending") await confirm(`Do you ${word} this${more}?`, flags);
  const vote = { action_hash: flags.hash ?? record.action_hash, comment: flags.comment, standing };
  const recorded = await client.post<ActionRecord>(route`/actions/${id}/${word}`, vote);
  show(
    recorded,
    () => outcome(recorded) + (standing ? "\nSee its standing grant with: countersign grants" : ""),
  );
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
    .option("--amount <total>", "the standing grant's total (default: the rule's)")
    .action((id: string, { calls, amount, for: lasts, ...flags }: VoteFlags & StandingFlags) => {
      if (!calls && !amount && !lasts) return castVote(features, "approve", id, flags);
      if (!calls || !lasts) throw wrongUse("A standing grant needs both --calls and --for.");
      return castVote(features, "approve", id, flags, { calls, amount, for: lasts });
    });

  voteCommand(program, "deny").action((id: string, flags: VoteFlags) =>
    castVote(features, "deny", id, flags),
  );
}
