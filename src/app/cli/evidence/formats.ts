import { stringify } from "csv-stringify/sync";
import type { Action } from "../../../kernel/model/action/action.ts";
import type { Entry } from "../../../kernel/model/ledger/entry.ts";
import { ocsfEvent } from "../../../kernel/model/ledger/ocsf.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { visible } from "../../../kernel/model/text.ts";
import type { Cell } from "../output.ts";

export interface ExportedRecord {
  entry: Entry;
  receipt: Receipt;
  action?: Action;
}

interface Format {
  header: string;
  line(recorded: ExportedRecord): string;
}

const RECEIPT_COLUMNS = [
  "recorded_at",
  "id",
  "requester",
  "operation",
  "policy_decision",
  "execution_status",
  "refusal",
  "risk_score",
  "risk_level",
  "upstream_status",
  "upstream_request_id",
  "action_id",
  "action_hash",
  "policy_hash",
  "supersedes",
  "receipt_hash",
] as const;

/** Where `;` is the list separator, a spreadsheet starts a new cell after one, quoted or not. */
function inert(cell: Cell): Cell {
  return typeof cell === "string" ? visible(cell).replace(/;(?=[\s"]*[=+\-@])/g, ";'") : cell;
}

function csvRow(cells: Cell[]): string {
  return stringify([cells.map(inert)], { escape_formulas: true, record_delimiter: "windows" });
}

function csvLine({ entry, receipt, action }: ExportedRecord): string {
  return csvRow([
    ...RECEIPT_COLUMNS.map((column) => receipt[column]),
    receipt.rules.join(" "),
    receipt.approvals.map(({ approver }) => approver).join(" "),
    action?.target,
    entry.ledger,
    entry.index,
  ]);
}

function textLine({ receipt }: ExportedRecord): string {
  const { recorded_at, id, requester, operation, refusal, execution_status } = receipt;
  return `${visible([recorded_at, id, requester, operation ?? "-", refusal ?? execution_status].join("  "))}\n`;
}

export const FORMATS = {
  text: { header: "", line: textLine },
  jsonl: { header: "", line: ({ entry, receipt }) => `${JSON.stringify({ entry, receipt })}\n` },
  // The byte-order mark is what makes Excel read UTF-8.
  csv: {
    header: `\uFEFF${csvRow([...RECEIPT_COLUMNS, "rules", "approvers", "target", "ledger", "index"])}`,
    line: csvLine,
  },
  ocsf: {
    header: "",
    line: ({ entry, receipt, action }) => `${JSON.stringify(ocsfEvent(entry, receipt, action?.target))}\n`,
  },
} satisfies Record<string, Format>;

export type FormatName = keyof typeof FORMATS;
