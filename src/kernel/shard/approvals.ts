import type { Actor } from "../control/scope.ts";
import { SYSTEM } from "../ledger/gate-receipt.ts";
import {
  type Approval,
  describeRequirements,
  isOwner,
  qualifies,
  type Requirement,
} from "../model/action/quorum.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { Decision } from "../model/policy/decide.ts";
import { escalate } from "../model/policy/escalate.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { currentAction, recordActionEvent, unmetRequirements, voidAction } from "./action-status.ts";
import { type Assessment, type StoredAction, saveAction } from "./actions.ts";
import { scheduleRun } from "./auto-runs.ts";
import { chargesFor, exceededBudgets } from "./budgets.ts";
import { isSpent, type Nonce } from "./nonces.ts";
import type { LeasedShard } from "./scope.ts";
import { withdrawStanding } from "./standing/table.ts";
import { closedRefusal, killedRefusal } from "./wording.ts";

export const CANCELLED_BY_AGENT = "its agent withdrew it";
export const NO_SUCH_ACTION = refuse("not_found", "There is no such action.");

/** A person's approval or denial of an action. */
export interface Vote {
  id: string;
  actor: Actor;
  /** The hash of the action that the person saw. */
  actionHash: string;
  comment: string | null;
  /** An assertion that the Worker has verified against this hash and this decision. */
  passkey: JsonObject | null;
  /** For its receipt: where it was given, if not in the console or the API. */
  via?: JsonObject;
}

/** The stored request as today's policy reads and judges it. */
export interface Rejudged {
  shapeHash: string | null;
  decision: Decision | null;
  assessment: Assessment;
  sharedExceeded?: string[];
}

export interface ReceiptRef {
  /** Null for a repeat that changed nothing. */
  receiptId: string | null;
}

function votedOn(shard: LeasedShard, { id, actionHash }: Vote): StoredAction | Refusal {
  const action = currentAction(shard, id);
  if (!action) return NO_SUCH_ACTION;
  if (action.actionHash === actionHash) return action;
  return refuse(
    "digest_mismatch",
    "action_hash is not this action's hash. Read the action again before deciding.",
    { actionId: id },
  );
}

export function notPending({ id, status, voidCause }: StoredAction): Refusal {
  return refuse("conflict", `The action is ${status}${voidCause ? `, because ${voidCause}` : ""}.`, {
    actionId: id,
  });
}

function ineligible(
  { snapshot }: LeasedShard,
  action: StoredAction,
  { actor, passkey }: Vote,
  requirements: Requirement[],
): Refusal | null {
  const person = snapshot.principals.get(actor.id);
  const owner = snapshot.principals.get(action.agent)?.owner;
  const fits = (need: Requirement): boolean =>
    person?.kind === "person" && qualifies({ person, withPasskey: passkey !== null }, need, owner);
  if (requirements.some(fits)) return null;
  const notes = [
    isOwner(actor.id, owner) ? " The agent's owner does not count." : "",
    requirements.some((need) => need.passkey) && !passkey
      ? " An API key cannot stand in for a passkey: use the console."
      : "",
  ];
  return refuse(
    "forbidden",
    `This action is for ${describeRequirements(requirements)} to decide.${notes.join("")}`,
    { actionId: action.id },
  );
}

/** People approve under the rules of today, so that what they approve can also run. */
function underCurrentPolicy(
  shard: LeasedShard,
  action: StoredAction,
  { shapeHash, decision, assessment, sharedExceeded }: Rejudged,
): StoredAction | Refusal {
  if (decision?.decision === "BLOCK") {
    const blocked: StoredAction = { ...action, status: "blocked", decision, assessment };
    recordActionEvent(shard, blocked, { operation: "gate.action.block", by: SYSTEM });
    return closedRefusal(blocked);
  }
  if (!decision || shapeHash !== action.shapeHash)
    return notPending(voidAction(shard, action, "the policy now reads its request as a different action"));
  const escalated = escalate(
    decision,
    exceededBudgets(shard, chargesFor(shard, action, action.count), sharedExceeded),
  );
  return escalated.decision === "ALLOW" ? action : { ...action, decision: escalated, assessment };
}

export interface Approving {
  vote: Vote;
  rejudged: Rejudged;
}

/** `objection` sees the action as today's rules judge it, before the approval is recorded. */
export function approve(
  shard: LeasedShard,
  { vote, rejudged }: Approving,
  objection?: (action: StoredAction) => Refusal | null,
): ReceiptRef | Refusal {
  const { snapshot, now } = shard;
  const stored = votedOn(shard, vote);
  if (isRefusal(stored)) return stored;
  const kill = snapshot.killCovering(stored);
  if (kill) return killedRefusal(kill);
  const earlier = stored.approvals.find(({ approver }) => approver === vote.actor.id);
  if (stored.status !== "pending")
    return earlier && stored.status === "approved" ? { receiptId: null } : notPending(stored);
  const action = underCurrentPolicy(shard, stored, rejudged);
  if (isRefusal(action)) return action;
  const refusal = ineligible(shard, action, vote, action.decision.requirements) ?? objection?.(action);
  if (refusal) return refusal;
  const blocked = shard.parts.map((part) => part.checkApproval?.(shard, action)).find(isRefusal);
  if (blocked) {
    // Kept, so that its packet and the reviewers' queue show what today's rules ask for.
    saveAction(shard, action);
    return blocked;
  }

  const { actor, comment, passkey } = vote;
  const roles = snapshot.principals.get(actor.id)?.roles ?? [];
  const approval: Approval = {
    approver: actor.id,
    roles,
    at: now,
    epoch: snapshot.epoch,
    keyId: actor.keyId,
    comment,
    passkey,
  };
  const approvals = [...action.approvals.filter((other) => other !== earlier), approval];
  const complete = unmetRequirements(snapshot, action, approvals, action.decision.requirements).length === 0;
  if (earlier && !complete && (earlier.passkey || !passkey)) return { receiptId: null };
  const grant = {
    status: "approved",
    approvedAt: now,
    approvedEpoch: snapshot.epoch,
    endsAt: Math.min(action.expiresAt, now + action.decision.terms.useWithin),
  } as const;
  const next = { ...action, approvals, ...(complete && grant) };
  scheduleRun(shard, next);
  return {
    receiptId: recordActionEvent(shard, next, {
      operation: "gate.action.approve",
      by: actor.id,
      comment,
      approvals: [approval],
      details: vote.via && { via: vote.via },
    }),
  };
}

export interface Denying {
  vote: Vote;
  askedToday: Requirement[];
}

/** Saying no takes less than saying yes: no passkey, the owner may, and a role from either policy counts. */
export function deny(shard: LeasedShard, { vote, askedToday }: Denying): ReceiptRef | Refusal {
  const action = votedOn(shard, vote);
  if (isRefusal(action)) return action;
  const { actor, comment, passkey } = vote;
  if (action.denial?.by === actor.id) return { receiptId: null };
  if (action.status !== "pending") return notPending(action);
  const { requirements } = action.decision;
  const added = askedToday.filter(
    (today) =>
      !requirements.some(
        ({ role, owner }) => role === today.role && (owner === "only") === (today.owner === "only"),
      ),
  );
  const deciders = [...requirements, ...added].map((need) => ({
    ...need,
    passkey: false,
    owner: need.owner || true,
  }));
  const refusal = ineligible(shard, action, vote, deciders);
  if (refusal) return refusal;
  withdrawStanding(shard.sql, action.id);
  const denied: StoredAction = {
    ...action,
    status: "denied",
    denial: { by: actor.id, at: shard.now, comment },
  };
  return {
    receiptId: recordActionEvent(shard, denied, {
      operation: "gate.action.deny",
      by: actor.id,
      comment,
      details: { passkey, ...(vote.via && { via: vote.via }) },
    }),
  };
}

export interface CancelRequest {
  id: string;
  agent: string;
  session?: string;
  /** The next round of a call whose server has asked for input. Until that is sent, the call can still be ended. */
  round?: Nonce;
}

export function cancel(
  shard: LeasedShard,
  { id, agent, session, round }: CancelRequest,
): ReceiptRef | Refusal {
  const action = currentAction(shard, id);
  if (action?.agent !== agent || (session && action.session !== session)) return NO_SUCH_ACTION;
  if (action.status === "cancelled") return { receiptId: null };
  const awaitsInput = round && !isSpent(shard.sql, agent, round, 1);
  if (action.status !== "pending" && action.status !== "approved" && !awaitsInput) return notPending(action);
  const cancelled: StoredAction = { ...action, status: "cancelled", voidCause: CANCELLED_BY_AGENT };
  return { receiptId: recordActionEvent(shard, cancelled, { operation: "gate.action.cancel", by: agent }) };
}
