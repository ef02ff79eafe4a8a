import { type Command, Option } from "commander";
import { connect, route, showList } from "../../../app/cli/client.ts";
import { wrongUse } from "../../../app/cli/failure.ts";
import { type Paging, withPaging } from "../../../app/cli/options.ts";
import { type Columns, show } from "../../../app/cli/output.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { OUTCOMES, searchOutcomeOf } from "../model/outcome.ts";
import type { ReceiptFilters } from "../model/search.ts";

const COLUMNS: Columns<Receipt> = {
  RECORDED: ({ recorded_at }) => recorded_at,
  ID: ({ id }) => id,
  REQUESTER: ({ requester }) => requester,
  OPERATION: ({ operation }) => operation,
  OUTCOME: (receipt) => {
    const remark = receipt.refusal ?? (receipt.details?.observed && "not enforced");
    return `${searchOutcomeOf(receipt)}${remark ? ` (${remark})` : ""}`;
  },
};

interface FindingFlags {
  executed?: boolean;
  notExecuted?: boolean;
  comment: string;
}

function list(flags: ReceiptFilters & Paging, empty: string): Promise<void> {
  // The receipts themselves still say `unknown`.
  const columns = flags.outcome === "resolved" ? { ...COLUMNS, OUTCOME: () => "resolved" } : COLUMNS;
  return showList("/receipts", columns, empty, flags);
}

export function addReceiptSearchCommands(receipts: Command): void {
  withPaging(receipts.command("list", { isDefault: true }).description("search receipts, newest first"))
    .option("--agent <id>", "the requester: an agent or a person")
    .option("--operation <name>", "a name, or its start and *, as in 'pay.*'")
    .option("--target <target>", "the exact target")
    .option("--action <id>", "the receipts of one action")
    .addOption(new Option("--outcome <outcome>", "what became of it").choices(OUTCOMES))
    .option("--since <when>", "a time with its zone, a day in UTC, or an age such as 24h")
    .option("--until <when>", "the same; receipts before it")
    .action((flags: ReceiptFilters & Paging) => list(flags, "No receipt matches."));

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
