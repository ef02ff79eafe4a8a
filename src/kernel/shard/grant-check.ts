import type { ControlSnapshot } from "../control/snapshot.ts";
import type { Approval, Requirement } from "../model/action/quorum.ts";
import type { Decision } from "../model/policy/decide.ts";
import { stillStands } from "../model/principal.ts";
import { AGENT_REVOKED, APPROVERS_FALL_SHORT, unmetRequirements } from "./action-status.ts";
import type { Admission } from "./admission.ts";
/** What a grant rests on. It travels with an admitted call, so that a further round meets the same check. */
export interface GrantBasis {
  /** A kill or a revocation in a later epoch ends it. */
  epoch: number;
  /** The agent's key that asked for it. */
  keyId: string | null;
  shapeHash: string;
  approvals: Approval[];
  approvedAt: number | null;
  /** The people and the reviewers that the rules asked for when it was given. */
  requirements: Requirement[];
  reviewers: number;
  /** The outside issuer whose token stands for those people. */
  issuer: string | null;
}

/** The basis of a grant that is given now, by the policy alone. */
export function freshBasis({ epoch }: ControlSnapshot, { keyId, call }: Admission): GrantBasis {
  return {
    epoch,
    keyId,
    shapeHash: call.shapeHash,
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
export function whyVoid(
  snapshot: ControlSnapshot,
  { call, decision }: Admission,
  basis: GrantBasis,
): string | null {
  if (!stillStands(snapshot.principals.get(call.agent), basis.keyId)) return AGENT_REVOKED;
  const voiding = snapshot.voidingsCovering(call).find(({ epoch }) => epoch > basis.epoch);
  if (voiding) return voiding.cause;
  if (basis.shapeHash !== call.shapeHash) return "the policy now reads its request as a different action";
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
