import type { LedgerRecord } from "../../kernel/ledger/follower.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";

/** What a receipt says of a call. Times are in milliseconds. */
export interface MeasuredCall {
  /** As the agent named it, so it may be no upstream of the policy. */
  upstream: string;
  outcome: string;
  arrivedAt: number;
  /** Null if it was not sent. */
  sentAt: number | null;
  endedAt: number;
  /** Until it was sent or refused. Null where that is not known. */
  gateTime: number | null;
}

export function isGatewaysOwn({ operation, operation_type }: Receipt): boolean {
  return operation_type === null && operation?.startsWith("gate.") === true;
}

export function outcomeLabel(receipt: Receipt): string {
  const { execution_status, refusal, details } = receipt;
  if (execution_status !== "not_executed") return execution_status;
  return refusal ?? (details?.replayed ? "replayed" : "granted");
}

/** Null for the gateway's own receipts, and for a late outcome, whose call has an earlier one. */
export function callOf({ receipt, notes: { request, span } }: LedgerRecord): MeasuredCall | null {
  if (isGatewaysOwn(receipt) || receipt.id.endsWith("_late")) return null;
  const admittedAt = receipt.executed_at === null ? null : Date.parse(receipt.executed_at);
  // Under an action, `requested_at` is when that was opened.
  const began =
    span?.arrivedAt ?? (receipt.intent_id === receipt.action_id ? null : Date.parse(receipt.requested_at));
  const recordedAt = Date.parse(receipt.recorded_at);
  const arrivedAt = began ?? admittedAt ?? recordedAt;
  // A shard's clock can be behind a Worker's.
  const sentAt = admittedAt === null ? null : Math.max(span?.sentAt ?? admittedAt, arrivedAt);
  const endedAt = Math.max(span?.endedAt ?? recordedAt, sentAt ?? arrivedAt);
  return {
    upstream: request?.upstream ?? receipt.operation?.split(".")[0] ?? "",
    outcome: outcomeLabel(receipt),
    arrivedAt,
    sentAt,
    endedAt,
    gateTime: began === null ? null : (sentAt ?? endedAt) - arrivedAt,
  };
}
