import { type Command, Option } from "commander";
import { OUTCOMES, outcomeOf } from "../../../features/activity/model/outcome.ts";
import type { ReceiptFilters } from "../../../features/activity/model/search.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { connect, type Page, route } from "../client.ts";
import { wrongUse } from "../failure.ts";
import { type Paging, withPaging } from "../options.ts";
import { type Cell, details, moreHint, show, table } from "../output.ts";

const COLUMNS: Record<string, (receipt: Receipt) => Cell> = {
  RECORDED: ({ recorded_at }) => recorded_at,
  ID: ({ id }) => id,
  REQUESTER: ({ requester }) => requester,
  OPERATION: ({ operation }) => operation,
  OUTCOME: (receipt) => {
    const remark = receipt.refusal ?? (receipt.details?.observed && "not enforced");
    return `${outcomeOf(receipt)}${remark ? ` (${remark})` : ""}`;
  },
};

interface FindingFlags {
  executed?: boolean;
  notExecuted?: boolean;
  comment: string;
}

async function list(flags: ReceiptFilters & Paging, empty: string): Promise<void> {
  const page = await connect().get<Page<Receipt>>("/receipts", { ...flags });
  // The receipts themselves still say `unknown`.
  const columns = flags.outcome === "resolved" ? { ...COLUMNS, OUTCOME: () => "resolved" } : COLUMNS;
  show(page, () => table(page.items, columns, empty) + moreHint(page.next));
}

function receiptText(receipt: Receipt): string {
  return details({
    Receipt: receipt.id,
    Requester: receipt.requester,
    Operation: receipt.operation,
    Decision: receipt.policy_decision,
    Rules: receipt.rules.join(", ") || null,
    Risk: receipt.risk_level && `${receipt.risk_score} ${receipt.risk_level}`,
    Outcome: `${receipt.execution_status}${receipt.refusal ? ` (${receipt.refusal})` : ""}`,
    Upstream: receipt.upstream_status,
    "Approved by": receipt.approvals.map(({ approver }) => approver),
    Requested: receipt.requested_at,
    Executed: receipt.executed_at,
    Action: receipt.action_id,
    Supersedes: receipt.supersedes,
    Details: receipt.details && JSON.stringify(receipt.details),
    Hash: receipt.receipt_hash,
  });
}

export function addReceiptCommands(program: Command): void {
  const receipts = program.command("receipts").description("search and read receipts");

  withPaging(receipts.command("list", { isDefault: true }).description("search receipts, newest first"))
    .option("--agent <id>", "the requester: an agent or a person")
    .option("--operation <name>", "a name, or its start and *, as in 'pay.*'")
    .option("--target <target>", "the exact target")
    .option("--action <id>", "the receipts of one action")
    .addOption(new Option("--outcome <outcome>", "what became of it").choices(OUTCOMES))
    .option("--since <when>", "a time with its zone, a day in UTC, or an age such as 24h")
    .option("--until <when>", "the same; receipts before it")
    .action((flags: ReceiptFilters & Paging) => list(flags, "No receipt matches."));

  receipts
    .command("show <id>")
    .description("show one receipt; --json gives it whole and signed")
    .action(async (id: string) => {
      const receipt = await connect().get<Receipt>(route`/receipts/${id}`);
      show(receipt, () => receiptText(receipt));
    });

  withPaging(
    receipts.command("unknown").description("list the calls that may have run, and that nobody has checked"),
  ).action((flags: Paging) => list({ ...flags, outcome: "unknown" }, "No outcome is unknown."));

  receipts
    .command("resolve <id>")
    .description("record whether a call with an unknown outcome ran, as a new receipt")
    .option("--executed", "the service shows that it ran")
    .option("--not-executed", "the service shows that it did not")
    .requiredOption("-m, --comment <text>", "how you checked")
    .action(async (id: string, { executed, notExecuted, comment }: FindingFlags) => {
      if (executed === notExecuted) throw wrongUse("Give one of --executed and --not-executed.");
      const finding = { found: executed ? "executed" : "not_executed", comment };
      const receipt = await connect().post<Receipt>(route`/receipts/${id}/finding`, finding);
      show(receipt, () => `Your finding is recorded in receipt ${receipt.id}.`);
    });
}
