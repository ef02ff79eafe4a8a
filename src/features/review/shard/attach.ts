import { hashJson } from "../../../kernel/model/hash.ts";
import { MAX_REVIEWERS } from "../../../kernel/model/independence.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { currentAction, recordActionEvent, voidAction } from "../../../kernel/shard/action-status.ts";
import { actionsFor, type StoredAction, saveAction } from "../../../kernel/shard/actions.ts";
import { NO_SUCH_ACTION, type ReceiptRef } from "../../../kernel/shard/approvals.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import { withdrawStanding } from "../../../kernel/shard/standing/table.ts";
import { checkEvidence } from "../model/controls/evidence.ts";
import type { Evidence } from "../model/statements.ts";
import { evidenceFacts } from "./checks.ts";
import { evidenceOn, otherReviewersOf, saveEvidence } from "./evidence.ts";

function unfit(
  { sql, now }: LeasedShard,
  action: StoredAction,
  item: Evidence,
  earlier: Evidence[],
): Refusal | null {
  if (action.status !== "pending" && action.status !== "approved")
    return refuse("conflict", `The action is ${action.status}, and takes no more evidence.`);
  if (item.action_hash !== action.actionHash || item.request_digest !== action.digest)
    return refuse("digest_mismatch", "The evidence's action_hash and request_digest are not this action's.");
  const { status, reason } = checkEvidence(evidenceFacts(action, [item], now));
  if (status === "FAIL") return refuse("bad_request", `The evidence does not hold: ${reason}`);
  if (
    earlier.some(
      (one) => one.reviewer === item.reviewer && Date.parse(one.issued_at) > Date.parse(item.issued_at),
    )
  )
    return refuse("conflict", "This reviewer has issued later evidence already.");
  return otherReviewersOf(sql, action, item.reviewer) >= MAX_REVIEWERS
    ? refuse("too_large", `One request may have ${MAX_REVIEWERS} reviewers.`)
    : null;
}

/** Nobody who has approved this request so far has seen the refutation, so their approvals no longer count. */
function reopen(shard: LeasedShard, action: StoredAction, { reviewer }: Evidence): void {
  const { sql } = shard;
  for (const open of [...actionsFor(sql, action, "approved"), ...actionsFor(sql, action, "pending")]) {
    withdrawStanding(sql, open.id);
    if (open.status === "approved")
      voidAction(shard, open, `the reviewer "${reviewer}" refuted it after it was approved`);
    else if (open.approvals.length > 0) saveAction(shard, { ...open, approvals: [] });
  }
}

/** The Worker has checked the item's signature against its reviewer's registered key. */
export function attachEvidence(
  shard: LeasedShard,
  { id, item }: { id: string; item: Evidence },
): ReceiptRef | Refusal {
  const action = currentAction(shard, id);
  if (!action) return NO_SUCH_ACTION;
  const earlier = evidenceOn(shard.sql, action);
  if (earlier.some(({ signature }) => signature === item.signature)) return { receiptId: null };
  const refusal = unfit(shard, action, item, earlier);
  if (refusal) return { ...refusal, actionId: id };

  saveEvidence(shard.sql, action, item);
  const receiptId = recordActionEvent(shard, action, {
    operation: "gate.evidence.attach",
    by: item.reviewer,
    comment: item.statement,
    details: { stance: item.stance, evidence_hash: hashJson(item) },
  });
  if (item.stance === "refutes") reopen(shard, action, item);
  return { receiptId };
}
