import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";

/** What became of a receipt's subject, in the one word that people search by. */
export const OUTCOMES = [
  "succeeded",
  "failed",
  "unknown",
  "resolved",
  "waiting",
  "blocked",
  "granted",
  "replayed",
  "change",
] as const;
export type IndexedOutcome = (typeof OUTCOMES)[number];

export const FLOOD = "gate.flood";

function isChange({ operation, operation_type }: Receipt): boolean {
  return operation_type === null && operation?.startsWith("gate.") === true;
}

/** Never `resolved`: only a later receipt can tell that of an `unknown` one. */
export function searchOutcomeOf(receipt: Receipt): IndexedOutcome {
  const { execution_status, refusal } = receipt;
  if (isChange(receipt) && refusal === null) return "change";
  if (receipt.details?.replayed) return "replayed";
  if (execution_status !== "not_executed") return execution_status;
  if (refusal === null) return "granted";
  return refusal === "approval_pending" ? "waiting" : "blocked";
}

/** The refusals that a receipt stands for, by code. A flood's are all in the receipt that closes it. */
export function refusalsIn({ operation, refusal, details }: Receipt): [code: string, count: number][] {
  if (operation !== FLOOD) return refusal === null ? [] : [[refusal, 1]];
  return Object.entries(details?.refusals ?? {}).map(([code, count]) => [code, Number(count)]);
}

export const CALL_KINDS = ["allowed", "waiting", "blocked"] as const;
export type CallKind = (typeof CALL_KINDS)[number];
export type CallCounts = Record<CallKind, number>;

/** Adds the calls that a receipt stands for. A late outcome is of a call that was counted already. */
export function countCalls(counts: CallCounts, receipt: Receipt): void {
  if (receipt.operation !== FLOOD && (isChange(receipt) || receipt.supersedes !== null)) return;
  if (receipt.execution_status !== "not_executed") counts.allowed++;
  else
    for (const [code, count] of refusalsIn(receipt))
      counts[code === "approval_pending" ? "waiting" : "blocked"] += count;
}
