import { newHomedId } from "../core/ids.ts";
import type { CallNotes } from "../core/ledger/notes.ts";
import type { ReceiptDraft } from "../core/ledger/receipt.ts";
import type { Refusal } from "../core/refusal.ts";
import { timestamp } from "../core/time.ts";
import { POLICY } from "../state/directory.ts";
import { log } from "../state/log.ts";
import { ask, type Visit } from "./visit.ts";

/** What every receipt of a visit starts from. Each has an id of its own, which also names the attempt. */
export function receiptDraft({ id, caller, requestedAt, directory }: Visit): ReceiptDraft {
  return {
    id: newHomedId("rcpt", caller.shard),
    intent_id: id,
    requester: caller.id,
    requested_at: timestamp(requestedAt),
    policy_hash: directory.get(POLICY).hash,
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
  visit: Visit,
  refusal: Refusal,
  facts: Partial<ReceiptDraft> = {},
  notes: CallNotes = {},
): Promise<Refusal> {
  const receipt = { ...receiptDraft(visit), ...facts };
  const trace = { receipt, actionText: null, notes };
  const recorded = await ask(visit, visit.caller.shard, "recordRefusal", { trace, refusal });
  logDecision(visit.id, { ...receipt, id: recorded.receiptId }, recorded.refused);
  return recorded;
}
