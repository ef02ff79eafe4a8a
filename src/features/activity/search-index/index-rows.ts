import type { LedgerRecord } from "../../../kernel/ledger/follower.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import type { ExecutionStatus } from "../../../kernel/model/ledger/receipt.ts";
import { shorten } from "../../../kernel/model/text.ts";
import type { Finding } from "../model/finding.ts";
import { type IndexedOutcome, searchOutcomeOf } from "../model/outcome.ts";

const MAX_TEXT = 140;

export interface IndexKey {
  at: number;
  home: string;
  position: number;
}

/** What the index knows of a receipt. Nothing here is signed. */
export interface IndexedReceipt extends IndexKey {
  id: string;
  requester: string;
  operation: string | null;
  outcome: IndexedOutcome;
  refusal: string | null;
  action_id: string | null;
  /** What the rules would have decided, for a call that observe mode let through. */
  observed: string | null;
  target: string | null;
  summary: string | null;
  /** As JSON: its operations, if it has several or an amount. */
  subjects: string | null;
  /** The later receipt that settled an unknown outcome. Null too if it was indexed by release 0.1.0. */
  settled_by: string | null;
  settled_as: ExecutionStatus | `found_${Finding["found"]}` | null;
}

/** A receipt goes to D1, and lies in a pack, as a JSON list of these. So their order is part of what is stored. */
const LISTED = [
  "at",
  "position",
  "id",
  "requester",
  "operation",
  "outcome",
  "refusal",
  "action_id",
  "observed",
  "target",
  "summary",
  "subjects",
] as const;

export type NewRow = Pick<IndexedReceipt, (typeof LISTED)[number]> & { hasSeveral: boolean };

export const LISTED_NAMES = LISTED.join(", ");
/** SQL that reads such a list, as `json_each` gives it. */
export const LISTED_VALUES = LISTED.map((name, index) => `value ->> ${index} AS ${name}`).join(", ");

export function rowAsList(row: NewRow): unknown[] {
  return LISTED.map((name) => row[name]);
}

/** A text as the index holds it. A long one keeps its start to be shown, and a hash to be found by. */
export function indexedText(text: string): string {
  const whole = text.toWellFormed();
  if (whole.length <= MAX_TEXT) return whole;
  return `${whole.slice(0, MAX_TEXT).toWellFormed()}… #${hashBytes(whole).slice(-16)}`;
}

function subjectsOf({ subjects = [] }: CallNotes): string | null {
  if (subjects.length < 2 && (subjects[0]?.amount ?? "0") === "0") return null;
  return JSON.stringify(
    subjects.map(({ operation, target, amount, currency, decimals }) => ({
      operation: indexedText(operation),
      target: target && indexedText(target),
      amount,
      currency,
      decimals,
    })),
  );
}

/** A receipt from before `keptSince` is past its retention, even if its ledger has yet to clear its notes. */
export function indexRowOf(record: LedgerRecord, keptSince: number): NewRow {
  const { position, receipt } = record;
  const at = Date.parse(receipt.recorded_at);
  const notes = at >= keptSince ? record.notes : {};
  const observed = receipt.details?.observed;
  return {
    at,
    position,
    id: receipt.id,
    requester: receipt.requester,
    operation: receipt.operation && indexedText(receipt.operation),
    outcome: searchOutcomeOf(receipt),
    refusal: receipt.refusal,
    action_id: receipt.action_id,
    observed: typeof observed === "string" ? observed : null,
    target: (notes.target && indexedText(notes.target)) ?? null,
    summary: (notes.summary && shorten(notes.summary, MAX_TEXT).toWellFormed()) ?? null,
    subjects: subjectsOf(notes),
    hasSeveral: (notes.subjects?.length ?? 0) > 1,
  };
}
