import { type Refusal, refuse } from "../model/refusal.ts";
import { currentAction, recordActionEvent } from "./action-status.ts";
import { NO_SUCH_ACTION, notPending, type ReceiptRef } from "./approvals.ts";
import { outcomeOf } from "./retries.ts";
import type { LeasedShard } from "./scope.ts";
import { findStanding, grantIdOf, saveStanding } from "./standing/table.ts";
/** Takes back a person's approval. It and the approval's use are both transactions here, so exactly one wins. */
export function withdraw(
  shard: LeasedShard,
  { id, by, comment }: { id: string; by: string; comment: string | null },
): ReceiptRef | Refusal {
  const action = currentAction(shard, id);
  if (!action) return NO_SUCH_ACTION;
  const approvals = action.approvals.filter(({ approver }) => approver !== by);
  if (approvals.length === action.approvals.length) {
    if (action.withdrawnBy?.includes(by)) return { receiptId: null };
    return refuse("forbidden", "Only someone who has approved this action can withdraw that approval.", {
      actionId: id,
    });
  }
  if (action.uses > 0)
    return refuse("conflict", "The approval has been used, so it is too late to withdraw it.", {
      actionId: id,
      earlier: outcomeOf(shard, action) ?? undefined,
    });
  if (action.status !== "pending" && action.status !== "approved") return notPending(action);

  const standing = findStanding(shard.sql, grantIdOf(id));
  if (standing)
    saveStanding(shard.sql, {
      ...standing,
      approvals: standing.approvals.filter(({ approver }) => approver !== by),
    });
  const reopened = action.status === "approved" && {
    status: "pending" as const,
    approvedAt: null,
    approvedEpoch: null,
    endsAt: Math.min(action.expiresAt, shard.now + action.decision.terms.expiresIn),
    withdrawals: (action.withdrawals ?? 0) + 1,
  };
  const next = {
    ...action,
    ...reopened,
    approvals,
    withdrawnBy: [...new Set([...(action.withdrawnBy ?? []), by])],
  };
  return { receiptId: recordActionEvent(shard, next, { operation: "gate.action.withdraw", by, comment }) };
}
