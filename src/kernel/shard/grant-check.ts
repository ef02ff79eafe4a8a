import type { ControlSnapshot } from "../control/snapshot.ts";
import { type Amount, exceeds } from "../model/action/amount.ts";
import type { Approval, Requirement } from "../model/action/quorum.ts";
import { hashJson } from "../model/hash.ts";
import type { Decision } from "../model/policy/decide.ts";
import { stillStands } from "../model/principal.ts";
import { AGENT_REVOKED, APPROVERS_FALL_SHORT, unmetRequirements } from "./action-status.ts";
import type { CallFacts, StoredAction } from "./actions.ts";
import type { Admission } from "./admission.ts";
/** What a grant rests on. It travels with an admitted call, so that a further round meets the same check. */
export interface GrantBasis {
  /** A kill or a revocation in a later epoch ends it. */
  epoch: number;
  /** The agent's key that asked for it. */
  keyId: string | null;
  shapeHash: string;
  /** The person's own upstream account that it was given for. */
  account?: string;
  approvals: Approval[];
  approvedAt: number | null;
  /** The people and the reviewers that the rules asked for when it was given. */
  requirements: Requirement[];
  reviewers: number;
  /** The outside issuer whose token stands for those people. */
  issuer: string | null;
  /** What its approvers saw, where look-ups can make it differ for the same request. */
  seen?: { amount: Amount; description: string };
}

function describedAs({ currency, summary }: CallFacts): string {
  return hashJson([currency ?? null, summary]);
}

export function seenFacts(action: StoredAction): Pick<GrantBasis, "seen"> {
  return action.fromFacts && action.approvals.length > 0
    ? { seen: { amount: action.amount, description: describedAs(action) } }
    : {};
}

function whatChanged({ call, decision }: Admission, { seen, requirements }: GrantBasis): string | null {
  if (!seen) return null;
  if (seen.amount !== null && exceeds(call.amount, seen.amount))
    return "its amount is now larger than the one that was approved";
  if (seen.description !== describedAs(call)) return "the facts now give it another currency or summary";
  const isFurther = decision.requirements.some(
    ({ rule }) => !requirements.some((approved) => approved.rule === rule),
  );
  return isFurther ? "the facts now bring in another approval rule" : null;
}

/** The basis of a grant that is given now, by the policy alone. */
export function freshBasis({ epoch }: ControlSnapshot, { keyId, call }: Admission): GrantBasis {
  return {
    epoch,
    keyId,
    shapeHash: call.shapeHash,
    account: call.account,
    approvals: [],
    approvedAt: null,
    requirements: [],
    reviewers: 0,
    issuer: null,
  };
}

export function needsOwnApproval({ reviewers, requirements }: Decision): boolean {
  return reviewers > 0 || requirements.some(({ passkey }) => passkey);
}

/**
 * The one check of a grant, whether from an action, a standing grant, an outside token or an earlier round.
 * Gives why it does not hold for the call as it is read and judged today, or null if it does.
 */
export function whyVoid(snapshot: ControlSnapshot, admission: Admission, basis: GrantBasis): string | null {
  const { call, decision } = admission;
  if (!stillStands(snapshot.principals.get(call.agent), basis.keyId)) return AGENT_REVOKED;
  const voiding = snapshot.voidingsCovering(call).find(({ epoch }) => epoch > basis.epoch);
  if (voiding) return voiding.cause;
  if (basis.shapeHash !== call.shapeHash) return "the policy now reads its request as a different action";
  if (basis.account !== call.account) return "it was given for another account at the upstream";
  const change = whatChanged(admission, basis);
  if (change) return change;
  if (basis.issuer !== null) {
    if (!snapshot.policy.issuerFor(basis.issuer, call.subjects))
      return "the policy no longer trusts its issuer";
    return needsOwnApproval(decision) ? "the rules now ask for another approval" : null;
  }
  if (decision.reviewers > basis.reviewers) return "the rules now ask for more reviewers";
  const fallsShort = (needed: Requirement[]): boolean =>
    unmetRequirements(snapshot, call, basis.approvals, needed).length > 0;
  if (basis.approvals.length === 0 && fallsShort(decision.requirements))
    return "the rules now ask for another approval";
  return fallsShort(basis.requirements) || fallsShort(decision.requirements) ? APPROVERS_FALL_SHORT : null;
}

/** An agent may read a basis that is sealed for it, so that keeps only what the check needs. */
export function portableBasis(basis: GrantBasis): GrantBasis {
  const approvals = basis.approvals.map(({ passkey, ...approval }) => ({
    ...approval,
    comment: null,
    passkey: passkey && { credential_id: passkey.credential_id ?? null },
  }));
  return { ...basis, approvals };
}
