import type { Allowance } from "../model/action/action.ts";
import { escalate } from "../model/policy/escalate.ts";
import type { Budget } from "../model/policy/schema/rules.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { CLOCK_LEEWAY, SECOND, timestamp } from "../model/time.ts";
import { timeFault } from "../model/token/token.ts";
import { currentAction, refreshAction, unmetRequirements, voidAction } from "./action-status.ts";
import { decidedActionsFor, type StoredAction, storedAction } from "./actions.ts";
import { type Admission, atCount, type Claim, type Continuation } from "./admission.ts";
import { CANCELLED_BY_AGENT } from "./approvals.ts";
import { freshBasis, type GrantBasis, needsOwnApproval, seenFacts, whyVoid } from "./grant-check.ts";
import { isSpent, type Nonce } from "./nonces.ts";
import { denialOfAllowed } from "./open-action.ts";
import { notSentAgain, outcomeOf } from "./retries.ts";
import { findRun, roundKeyOf, whatBecameOf } from "./runs.ts";
import type { LeasedShard } from "./scope.ts";
import { standingGrant } from "./standing/use.ts";
import { blockedRefusal, closedRefusal, repeatRefusal } from "./wording.ts";

export interface StandingUse {
  kind: "standing";
  id: string;
  amount: string;
}

/** The right to make one call, whatever it came from. */
export interface Grant {
  /** The call as it is judged for this grant's count. */
  admission: Admission;
  allowance: Allowance;
  basis: GrantBasis;
  /** The counter that using it moves. A call that the policy allows by itself has none. */
  counter: { kind: "action"; action: StoredAction } | ({ kind: "nonce" } & Nonce) | StandingUse | null;
}

function outsideGrant(
  shard: LeasedShard,
  admission: Admission,
  claim: Extract<Claim, { kind: "outside" }>,
): Grant | Refusal {
  const { call, decision, allowance } = admission;
  const late = timeFault(claim, shard.now);
  if (late) return late;
  // An outside issuer knows no epoch, so its token is compared with kills by time.
  const voiding = shard.snapshot
    .voidingsCovering(call)
    .find(({ at }) => claim.iat * SECOND <= at + CLOCK_LEEWAY);
  if (voiding) {
    return refuse(
      "token_void",
      `The token is void because ${voiding.cause}. Use one issued after ${timestamp(voiding.at + CLOCK_LEEWAY)}.`,
    );
  }
  const basis = {
    ...freshBasis(shard.snapshot, admission),
    approvedAt: claim.iat * SECOND,
    issuer: claim.iss,
  };
  const cause = whyVoid(shard.snapshot, admission, basis);
  if (cause && needsOwnApproval(decision)) {
    return refuse(
      "token_invalid",
      "An outside token cannot stand for a rule's passkey or reviewers. Send the call without it to ask for approval here.",
    );
  }
  if (cause) return refuse("token_void", `The token is void because ${cause}.`);
  if (isSpent(shard.sql, call.agent, claim, allowance.count))
    return refuse("token_spent", "The token has been used already.");
  return { admission, allowance, basis, counter: { kind: "nonce", iss: claim.iss, jti: claim.jti } };
}

function continuedGrant(
  shard: LeasedShard,
  admission: Admission,
  { iss, jti, digest, endsAt, allowance, actionId, basis }: Continuation,
): Grant | Refusal {
  const { sql, now, snapshot } = shard;
  if (digest !== admission.call.digest)
    return refuse("digest_mismatch", "The requestState belongs to another call. It has not been spent.");
  const isCancelled = actionId && storedAction(sql, actionId)?.voidCause === CANCELLED_BY_AGENT;
  const cause = isCancelled ? CANCELLED_BY_AGENT : whyVoid(snapshot, admission, basis);
  if (cause) return refuse("token_void", `The call cannot go on because ${cause}.`);
  if (now >= endsAt) return refuse("token_expired", "The answer came too late. Start the call again.");
  if (isSpent(sql, admission.call.agent, { iss, jti, exp: endsAt / SECOND }, 1)) {
    const run = findRun(shard, [admission.call.agent, digest, roundKeyOf({ jti })]);
    const known = run ? { earlier: whatBecameOf(run) } : ({ lead: "OUTCOME UNKNOWN" } as const);
    return refuse(
      "already_executed",
      "This round of the call was sent before. It was not sent again.",
      known,
    );
  }
  return { admission, allowance, basis, counter: { kind: "nonce", iss, jti } };
}

/** An action's grant, not yet checked. */
export function grantOf({ snapshot }: LeasedShard, asked: Admission, action: StoredAction): Grant {
  const { count, notBefore, expiresAt, run, keyId, shapeHash, approvals, approvedAt } = action;
  const { requirements, reviewers } = action.decision;
  const epoch = action.approvedEpoch ?? action.createdEpoch;
  return {
    admission: atCount(snapshot.policy, asked, count),
    allowance: { count, notBefore, expiresAt, ...(run && { run }) },
    basis: {
      epoch,
      keyId,
      shapeHash,
      account: action.account,
      approvals,
      approvedAt,
      requirements,
      reviewers,
      issuer: null,
      ...seenFacts(action),
    },
    counter: { kind: "action", action },
  };
}

/** `exceeded` are the budgets that the call would go over, for which its approvers must answer too. */
function actionGrant(
  shard: LeasedShard,
  asked: Admission,
  action: StoredAction,
  exceeded: Budget[],
): Grant | Refusal {
  const { notBefore, id: actionId, approvals } = action;
  if (shard.now < notBefore)
    return refuse("token_not_yet_valid", `The action may not run before ${timestamp(notBefore)}.`, {
      actionId,
    });
  const grant = grantOf(shard, asked, action);
  const { admission, basis } = grant;
  if (admission.decision.decision === "BLOCK") return blockedRefusal(admission.decision);
  const cause = whyVoid(shard.snapshot, admission, basis);
  if (cause) return closedRefusal(voidAction(shard, action, cause), true);
  const escalated = escalate(admission.decision, exceeded);
  if (unmetRequirements(shard.snapshot, action, approvals, escalated.requirements).length > 0) {
    return refuse(
      "budget_exceeded",
      `${escalated.reasons.at(-1)} Send the call without a token to ask for approval.`,
      { actionId },
    );
  }
  return grant;
}

function claimedGrant(
  shard: LeasedShard,
  admission: Admission,
  claim: Extract<Claim, { kind: "action" }>,
  exceeded: Budget[],
): Grant | Refusal {
  const action = currentAction(shard, claim.id);
  if (action?.agent !== admission.call.agent || action.session !== admission.call.session)
    return refuse("token_void", "The gateway has no record of this grant.");
  if (action.digest !== admission.call.digest)
    return refuse("digest_mismatch", "This is not the request that was approved.", { actionId: action.id });
  if (claim.byToken && claim.withdrawals !== (action.withdrawals ?? 0))
    return refuse("token_void", "The token is void because its approval was withdrawn.", {
      actionId: action.id,
    });
  if (action.status === "approved") return actionGrant(shard, admission, action, exceeded);
  const closed = closedRefusal(action, claim.byToken);
  const earlier = action.status === "pending" ? null : outcomeOf(shard, action);
  if (!earlier) return closed;
  return action.status === "executed" && !claim.byToken && !earlier.running
    ? notSentAgain(earlier, action.id)
    : { ...closed, earlier };
}

/** A call that claims nothing runs under an approved action that it repeats, the policy, or a standing grant. */
function unclaimedGrant(
  shard: LeasedShard,
  admission: Admission,
  exceeded: Budget[],
): Grant | Refusal | null {
  const earlier = decidedActionsFor(shard.sql, admission.call);
  for (const stored of earlier) {
    if (stored.intent !== admission.intent || stored.session !== admission.call.session) continue;
    const action = refreshAction(shard, stored);
    const grant = action.status === "approved" && actionGrant(shard, admission, action, exceeded);
    if (grant && (!isRefusal(grant) || grant.refused === "policy_blocked")) return grant;
  }
  const decision = escalate(admission.decision, exceeded);
  if (decision.decision !== "ALLOW") return standingGrant(shard, admission, decision);
  const denied = denialOfAllowed(shard, admission, earlier);
  if (denied) return repeatRefusal(denied, admission.call);
  return {
    admission,
    allowance: admission.allowance,
    basis: freshBasis(shard.snapshot, admission),
    counter: null,
  };
}

/** Null when the call needs people and nobody has approved it. */
export function findGrant(
  shard: LeasedShard,
  admission: Admission,
  exceeded: Budget[],
): Grant | Refusal | null {
  const { claim } = admission;
  if (claim.kind === "outside") return outsideGrant(shard, admission, claim);
  if (claim.kind === "continuation") return continuedGrant(shard, admission, claim);
  if (claim.kind === "action") return claimedGrant(shard, admission, claim, exceeded);
  return unclaimedGrant(shard, admission, exceeded);
}
