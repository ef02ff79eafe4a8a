import type { Allowance } from "../model/action/action.ts";
import type { Approval } from "../model/action/quorum.ts";
import type { Decision } from "../model/policy/decide.ts";
import { requirementsWith } from "../model/policy/escalate.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { CLOCK_LEEWAY, SECOND, timestamp } from "../model/time.ts";
import { timeFault } from "../model/token/token.ts";
import {
  APPROVERS_FALL_SHORT,
  currentAction,
  refreshAction,
  unmetRequirements,
  voidAction,
} from "./action-status.ts";
import { decidedActionsFor, type StoredAction } from "./actions.ts";
import type { Admission, Claim, Query } from "./admission.ts";
import { chargesFor, exceededBudgets } from "./budgets.ts";
import { isSpent, type Nonce } from "./nonces.ts";
import { denialOfAllowed } from "./open-action.ts";
import type { LeasedShard } from "./scope.ts";
import { closedRefusal } from "./wording.ts";

export interface StandingUse {
  kind: "standing";
  id: string;
  amount: string;
}

/** The right to make one call, whatever it came from. */
export interface Grant {
  kind: "grant";
  allowance: Allowance;
  approvals: Approval[];
  approvedAt: number | null;
  /** The counter that using it moves. A call that the policy allows by itself has none. */
  counter: { kind: "action"; action: StoredAction } | ({ kind: "nonce" } & Nonce) | StandingUse | null;
}

export function policyGrant({ allowance }: Admission): Grant {
  return { kind: "grant", allowance, approvals: [], approvedAt: null, counter: null };
}

export function outsideGrant(
  shard: LeasedShard,
  { call, decision, allowance }: Admission,
  claim: Extract<Claim, { kind: "outside" }>,
): Grant | Refusal {
  const late = timeFault(claim, shard.now);
  if (late) return late;
  const voiding = shard.snapshot
    .voidingsCovering(call)
    .find(({ at }) => claim.iat * SECOND <= at + CLOCK_LEEWAY);
  if (voiding) {
    return refuse(
      "token_void",
      `The token is void because ${voiding.cause}. Use one issued after ${timestamp(voiding.at + CLOCK_LEEWAY)}.`,
    );
  }
  if (decision.reviewers > 0 || decision.requirements.some(({ passkey }) => passkey)) {
    return refuse(
      "token_invalid",
      "An outside token cannot stand for a rule's passkey or reviewers. Send the call without it to ask for approval here.",
    );
  }
  if (isSpent(shard.sql, claim, allowance.count))
    return refuse("token_spent", "The token has been used already.");
  return {
    kind: "grant",
    allowance,
    approvals: [],
    approvedAt: claim.iat * SECOND,
    counter: { kind: "nonce", iss: claim.iss, jti: claim.jti },
  };
}

/** Why an approval does not hold for the call as it is read and judged today, or null if it does. */
function outdated(
  { snapshot }: LeasedShard,
  { call }: Admission,
  action: StoredAction,
  decision: Decision,
): string | null {
  if (action.shapeHash !== call.shapeHash) return "the policy now reads its request as a different action";
  if (decision.reviewers > action.decision.reviewers) return "the rules now ask for more reviewers";
  return unmetRequirements(snapshot, action, action.approvals, decision.requirements).length > 0
    ? APPROVERS_FALL_SHORT
    : null;
}

/** `decision` counts the budgets too. */
function actionGrant(
  shard: LeasedShard,
  admission: Admission,
  action: StoredAction,
  decision: Decision,
): Grant | Query | Refusal {
  const { count, notBefore, expiresAt, id: actionId } = action;
  if (shard.now < notBefore)
    return refuse("token_not_yet_valid", `The action may not run before ${timestamp(notBefore)}.`, {
      actionId,
    });
  if (count !== admission.allowance.count) return { kind: "recount", count };
  const cause = outdated(shard, admission, action, admission.decision);
  if (cause) return closedRefusal(voidAction(shard, action, cause), true);
  if (unmetRequirements(shard.snapshot, action, action.approvals, decision.requirements).length > 0) {
    return refuse(
      "budget_exceeded",
      `${decision.reasons.at(-1)} Send the call without a token to ask for approval.`,
      { actionId },
    );
  }
  return {
    kind: "grant",
    allowance: { count, notBefore, expiresAt },
    approvals: action.approvals,
    approvedAt: action.approvedAt,
    counter: { kind: "action", action },
  };
}

export function claimedGrant(
  shard: LeasedShard,
  admission: Admission,
  claim: Extract<Claim, { kind: "action" }>,
  decision: Decision,
): Grant | Query | Refusal {
  const action = currentAction(shard, claim.id);
  if (action?.agent !== admission.call.agent)
    return refuse("token_void", "The gateway has no record of this grant.");
  if (action.digest !== admission.call.digest)
    return refuse("digest_mismatch", "This is not the request that was approved.", { actionId: action.id });
  return action.status === "approved"
    ? actionGrant(shard, admission, action, decision)
    : closedRefusal(action, claim.byToken);
}

function answersForBudgets(shard: LeasedShard, { call }: Admission, action: StoredAction): boolean {
  const exceeded = exceededBudgets(chargesFor(shard, call.agent, call.subjects, 1));
  const requirements = requirementsWith(action.decision, exceeded);
  return unmetRequirements(shard.snapshot, action, action.approvals, requirements).length === 0;
}

/**
 * Another count takes a recount by the Worker. One that found the grant unusable would be followed by a
 * recount for a single call, and so on without end. So budgets are weighed first, on the stored decision.
 */
function usableGrant(
  shard: LeasedShard,
  admission: Admission,
  action: StoredAction,
  decision: Decision,
): Grant | Query | null {
  const isSeveral = action.count > 1;
  if (isSeveral && !answersForBudgets(shard, admission, action)) return null;
  const grant = actionGrant(shard, admission, action, decision);
  if (!isRefusal(grant)) return grant;
  // The stored decision and today's differ on who answers for the budget.
  if (isSeveral && grant.refused === "budget_exceeded") voidAction(shard, action, APPROVERS_FALL_SHORT);
  return null;
}

/** What earlier actions say of a call that repeats them: a usable grant, a denial that beats its ALLOW, or nothing. */
export function repeatedGrant(
  shard: LeasedShard,
  admission: Admission,
  decision: Decision,
): Grant | Query | Refusal | null {
  const earlier = decidedActionsFor(shard.sql, admission.call);
  for (const stored of earlier) {
    if (stored.intent !== admission.intent) continue;
    const action = refreshAction(shard, stored);
    const grant = action.status === "approved" ? usableGrant(shard, admission, action, decision) : null;
    if (grant) return grant;
  }
  const denied = decision.decision === "ALLOW" && denialOfAllowed(shard, admission, earlier);
  return denied ? closedRefusal(denied) : null;
}
