import type { Approval } from "../../../core/action/quorum.ts";
import { stillStands } from "../../../core/principal.ts";
import type { Heartbeat } from "../../../core/review/statements.ts";
import { timestamp } from "../../../core/time.ts";
import type { HeldPayload } from "../../held-payloads.ts";
import { standingApprovals, voidCauseOf } from "../action-status.ts";
import { payloadOf, type StoredAction, storedAction } from "../actions.ts";
import type { Gated } from "../scope.ts";
import { type Testimony, testimonyOn } from "./evidence.ts";
import { currentEvents } from "./heartbeats.ts";

/** All that a shard knows of an action at one moment. */
export interface Dossier extends Testimony {
  action: StoredAction;
  payload: HeldPayload | null;
  now: number;
  events: Heartbeat[];
  approvals: Approval[];
  revoked: string[];
  /** Completes "… because". */
  stopped: string | null;
}

function stoppedBy({ directory, now }: Gated, action: StoredAction): string | null {
  const { status, denial, voidCause, endsAt } = action;
  if (status === "executed" || status === "blocked") return null;
  if (status === "denied") return `"${denial?.by}" denied it`;
  if (status === "cancelled") return voidCause;
  if (now >= endsAt) return `it expired at ${timestamp(endsAt)}`;
  const kill = directory.killCovering(action);
  return voidCauseOf(directory, action) ?? (kill ? `a kill switch is on for ${kill.scope}` : null);
}

/** Unlike `readAction`, it only tells that an action has expired or is void, and closes nothing. */
export function readDossier(shard: Gated, { id }: { id: string }): Dossier | null {
  const { sql, directory, now } = shard;
  const action = storedAction(sql, id);
  if (!action) return null;
  const { agent, keyId, decision } = action;
  const stopped = stoppedBy(shard, action);
  // While the grant holds, an approver who has left was one more than it needs.
  const holds = action.status === "approved" && stopped === null;
  const approvals = holds ? standingApprovals(directory, action, action.approvals) : action.approvals;
  const revoked = [{ approver: agent, keyId }, ...approvals]
    .filter((party) => !stillStands(directory.principals.get(party.approver), party.keyId))
    .map(({ approver }) => approver);
  return {
    ...testimonyOn(sql, directory, action),
    action,
    payload: payloadOf(sql, id),
    now,
    events: decision.monitorEvery === null ? [] : currentEvents(shard, agent, decision.monitorEvery),
    approvals,
    revoked,
    stopped,
  };
}
