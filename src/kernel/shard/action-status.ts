import { passkeysOf } from "../control/passkeys.ts";
import type { ControlSnapshot } from "../control/snapshot.ts";
import { gateReceipt, SYSTEM } from "../ledger/gate-receipt.ts";
import { type Approval, emptySeats, type Requirement } from "../model/action/quorum.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { Reach } from "../model/kill.ts";
import type { ReceiptApproval } from "../model/ledger/receipt.ts";
import { requirementsUnder } from "../model/policy/escalate.ts";
import { rolesHeldSince, stillStands } from "../model/principal.ts";
import { MINUTE, timestamp } from "../model/time.ts";
import { metaValue } from "../runtime/meta.ts";
import { nextEnding, openActions, type StoredAction, saveAction, storedAction } from "./actions.ts";
import { scheduleRun } from "./auto-runs.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

const STORE_WITHIN = MINUTE;
const NOT_STORED = "its request could not be stored";
const SWEPT_EPOCH = metaValue("swept_epoch", 0);

export function receiptApprovals(approvals: Approval[]): ReceiptApproval[] {
  return approvals.map(({ approver, roles, at, passkey }) => ({
    approver,
    roles,
    approved_at: timestamp(at),
    passkey,
  }));
}

export interface ActionEvent {
  operation: `gate.${string}`;
  by: string;
  comment?: string | null;
  approvals?: Approval[];
  details?: JsonObject;
}

/** Saves an action together with the receipt for what happened to it. Returns the receipt's id. */
export function recordActionEvent(shard: ShardScope, action: StoredAction, event: ActionEvent): string {
  saveAction(shard, action);
  const receipt = gateReceipt(
    { home: shard.home, now: shard.clock.now(), requester: event.by, operation: event.operation },
    {
      action_id: action.id,
      action_hash: action.actionHash,
      request_digest: action.digest,
      policy_hash: action.assessment.policyHash,
      approvals: receiptApprovals(event.approvals ?? []),
      approved_at: action.approvedAt === null ? null : timestamp(action.approvedAt),
      details: {
        agent: action.agent,
        action_operation: action.operation,
        status: action.status,
        ...event.details,
      },
    },
  );
  return shard.ledger.append(receipt, {
    notes: { target: action.target, summary: action.summary, comment: event.comment },
  }).id;
}

function close(shard: ShardScope, action: StoredAction, operation: `gate.${string}`): StoredAction {
  recordActionEvent(shard, action, { operation, by: SYSTEM, details: { cause: action.voidCause } });
  return action;
}

export function voidAction(shard: ShardScope, action: StoredAction, voidCause: string): StoredAction {
  return close(shard, { ...action, status: "cancelled", voidCause }, "gate.action.void");
}

/** The approvals whose people, keys and passkeys are still active and that no kill has covered since. */
export function standingApprovals(
  snapshot: ControlSnapshot,
  reach: Reach,
  approvals: Approval[],
): Approval[] {
  if (approvals.length === 0) return approvals;
  const voidings = snapshot.voidingsCovering(reach);
  return approvals.filter(
    ({ approver, keyId, epoch, passkey }) =>
      (!passkey ||
        snapshot.get(passkeysOf(approver)).some((one) => one.credential_id === passkey.credential_id)) &&
      stillStands(snapshot.principals.get(approver), keyId) &&
      !voidings.some((voiding) => voiding.epoch > epoch),
  );
}

/** The seats that the approvals leave empty, judged by the approvers' roles today. */
export function unmetRequirements(
  snapshot: ControlSnapshot,
  reach: Reach,
  approvals: Approval[],
  requirements: Requirement[],
): Requirement[] {
  const candidates = standingApprovals(snapshot, reach, approvals).map(({ approver, passkey, epoch }) => {
    const person = snapshot.principals.get(approver);
    return {
      person: { id: approver, roles: person ? rolesHeldSince(person, epoch) : [] },
      withPasskey: passkey !== null,
    };
  });
  return emptySeats(requirements, candidates, snapshot.principals.get(reach.agent)?.owner);
}

export const AGENT_REVOKED = "its agent or that agent's key was revoked";
export const APPROVERS_FALL_SHORT = "its approvers no longer meet the rules";

export function voidCauseOf(snapshot: ControlSnapshot, action: StoredAction): string | null {
  if (!stillStands(snapshot.principals.get(action.agent), action.keyId)) return AGENT_REVOKED;
  const voiding = snapshot
    .voidingsCovering(action)
    .find(({ epoch, endsPending }) =>
      action.approvedEpoch === null
        ? endsPending && epoch > action.createdEpoch
        : epoch > action.approvedEpoch,
    );
  if (voiding) return voiding.cause;
  const fallsShort =
    action.status === "approved" &&
    unmetRequirements(snapshot, action, action.approvals, action.decision.requirements).length > 0;
  return fallsShort ? APPROVERS_FALL_SHORT : null;
}

/** Applies the clock, kills and revocations to an open action. Nothing relies on an alarm having done so. */
export function refreshAction(shard: LeasedShard, action: StoredAction): StoredAction {
  if (action.status !== "pending" && action.status !== "approved") return action;
  if (shard.now >= action.endsAt) return close(shard, { ...action, status: "expired" }, "gate.action.expire");
  const isLost = action.storing && shard.now >= action.createdAt + STORE_WITHIN;
  const cause = isLost ? NOT_STORED : voidCauseOf(shard.snapshot, action);
  if (cause) return voidAction(shard, action, cause);
  const approvals = standingApprovals(shard.snapshot, action, action.approvals);
  return approvals.length < action.approvals.length ? saveAction(shard, { ...action, approvals }) : action;
}

export function currentAction(shard: LeasedShard, id: string): StoredAction | undefined {
  const action = storedAction(shard.sql, id);
  return action && refreshAction(shard, action);
}

/** Brings every open action up to date, so that counts and lists by status are true. */
export function sweepActions(shard: LeasedShard): void {
  const { sql, snapshot } = shard;
  const isSwept = SWEPT_EPOCH.get(sql) === snapshot.floor;
  for (const action of openActions(sql, isSwept ? shard.now : undefined)) refreshAction(shard, action);
  if (!isSwept) SWEPT_EPOCH.set(sql, snapshot.floor);
}

/** Gives an action that nobody looks at again its closing receipt. */
export function expireActions(shard: ShardScope): Promise<number | null> {
  return shard.commit(() => {
    for (const action of openActions(shard.sql, shard.clock.now()))
      close(shard, { ...action, status: "expired" }, "gate.action.expire");
    return nextEnding(shard.sql);
  });
}

/** The Worker says whether a large action's request has reached R2. */
export function notePayload(
  shard: ShardScope,
  { id, isStored }: { id: string; isStored: boolean },
): Promise<void> {
  return shard.commit(() => {
    const stored = storedAction(shard.sql, id);
    if (!stored) return;
    const action = saveAction(shard, { ...stored, storing: undefined });
    if (isStored) scheduleRun(shard, action);
    if (!isStored && (action.status === "pending" || action.status === "approved"))
      voidAction(shard, action, NOT_STORED);
  });
}

/** Whom a waiting action asks today. Approving it judges its whole request again, which a list cannot. */
export function requirementsToday(
  snapshot: ControlSnapshot,
  { decision, assessment }: StoredAction,
): Requirement[] {
  const { policy } = snapshot;
  return assessment.policyHash === policy.hash
    ? decision.requirements
    : requirementsUnder(policy, decision.requirements);
}
