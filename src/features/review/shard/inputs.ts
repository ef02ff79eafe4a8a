import type { HeldPayload } from "../../../kernel/actions/held-payloads.ts";
import type { Approval } from "../../../kernel/model/action/quorum.ts";
import { stillStands } from "../../../kernel/model/principal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { standingApprovals, voidCauseOf } from "../../../kernel/shard/action-status.ts";
import { payloadOf, type StoredAction, storedAction } from "../../../kernel/shard/actions.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import type { Heartbeat } from "../model/statements.ts";
import { type ReviewerEvidence, reviewerEvidenceOn } from "./evidence.ts";
import { currentEvents } from "./heartbeats.ts";

/** All that a shard knows of an action at one moment. */
export interface ReviewInputs extends ReviewerEvidence {
  action: StoredAction;
  payload: HeldPayload | null;
  now: number;
  events: Heartbeat[];
  approvals: Approval[];
  revoked: string[];
  /** Completes "… because". */
  stopped: string | null;
}

function stoppedBy({ snapshot, now }: LeasedShard, action: StoredAction): string | null {
  const { status, denial, voidCause, endsAt } = action;
  if (status === "executed" || status === "blocked") return null;
  if (status === "denied") return `"${denial?.by}" denied it`;
  if (status === "cancelled") return voidCause;
  if (now >= endsAt) return `it expired at ${timestamp(endsAt)}`;
  const kill = snapshot.killCovering(action);
  return voidCauseOf(snapshot, action) ?? (kill ? `a kill switch is on for ${kill.scope}` : null);
}

/** Unlike `readAction`, it only tells that an action has expired or is void, and closes nothing. */
export function readReviewInputs(shard: LeasedShard, { id }: { id: string }): ReviewInputs | null {
  const { sql, snapshot, now } = shard;
  const action = storedAction(sql, id);
  if (!action) return null;
  const { agent, keyId, decision } = action;
  const stopped = stoppedBy(shard, action);
  // If the grant still holds, it does not depend on approvers who have left, so they are left out.
  const holds = action.status === "approved" && stopped === null;
  const approvals = holds ? standingApprovals(snapshot, action, action.approvals) : action.approvals;
  const revoked = [{ approver: agent, keyId }, ...approvals]
    .filter((party) => !stillStands(snapshot.principals.get(party.approver), party.keyId))
    .map(({ approver }) => approver);
  return {
    ...reviewerEvidenceOn(sql, snapshot, action),
    action,
    payload: payloadOf(sql, id),
    now,
    events: decision.monitorEvery === null ? [] : currentEvents(shard, agent, decision.monitorEvery),
    approvals,
    revoked,
    stopped,
  };
}
