import { askWithBatch } from "./batching.ts";
import type { Call } from "./call.ts";
import type { CallerContext, RequestContext } from "./context.ts";
import { POLICY } from "./control/snapshot.ts";
import { newHomedId } from "./model/ids.ts";
import type { CallNotes } from "./model/ledger/notes.ts";
import type { ReceiptDraft } from "./model/ledger/receipt.ts";
import type { Refusal } from "./model/refusal.ts";
import { timestamp } from "./model/time.ts";
import { log } from "./runtime/log.ts";
import { spanOf } from "./span.ts";

/** What every receipt of a request starts from. Each has an id of its own, which also names the attempt. */
export function receiptDraft({ id, caller, session, requestedAt, snapshot }: CallerContext): ReceiptDraft {
  return {
    id: newHomedId("rcpt", caller.shard),
    intent_id: id,
    requester: caller.id,
    ...(session && { session: session.id }),
    requested_at: timestamp(requestedAt),
    policy_hash: snapshot.get(POLICY).hash,
  };
}

/** The one log line of a decision. */
export function logDecision(requestId: string, receipt: Partial<ReceiptDraft>, outcome: string): void {
  log("decision", {
    request_id: requestId,
    receipt_id: receipt.id,
    requester: receipt.requester,
    operation: receipt.operation,
    decision: receipt.policy_decision,
    rules: receipt.rules,
    risk_score: receipt.risk_score,
    outcome,
  });
}

/**
 * Gives a refusal that the Worker reached by itself a receipt. That also checks the epoch, so
 * nothing is refused under a policy that has been replaced.
 */
export async function recordRefusal(
  context: CallerContext,
  refusal: Refusal,
  facts: Partial<ReceiptDraft> = {},
  notes: CallNotes = {},
): Promise<Refusal> {
  const receipt = { ...receiptDraft(context), ...facts };
  const key = context.idempotencyKey;
  const repeats = key ? { key, digest: facts.request_digest ?? null } : null;
  const entry = { receipt, actionText: null, notes: { span: spanOf(context), ...notes } };
  // The refusal of a retry says what became of the earlier attempt, whose settlement may be waiting.
  const recorded = await askWithBatch(context, "recordRefusal", { entry, refusal, repeats });
  logDecision(context.id, { ...receipt, id: recorded.receiptId }, recorded.refused);
  return recorded;
}

/** A refusal that no shard has seen cannot say that the call, which may be a retry, has not run. */
export function unchecked({ idempotencyKey }: RequestContext, refusal: Refusal): Refusal {
  return idempotencyKey && !refusal.receiptId && !refusal.earlier
    ? { ...refusal, earlier: "unchecked" }
    : refusal;
}

/** The same for a call that has been read, whose receipt keeps its request but for the body. */
export function refuseCall(
  context: CallerContext,
  call: Call,
  refusal: Refusal,
  facts: Partial<ReceiptDraft> = {},
): Promise<Refusal> {
  const { body, passed, ...request } = call.request;
  return recordRefusal(
    context,
    refusal,
    { ...facts, work_id: call.workId },
    { request, reason: call.reason, span: spanOf(context, call) },
  );
}
