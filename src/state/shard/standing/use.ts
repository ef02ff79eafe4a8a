import { toUnits } from "../../../core/action/amount.ts";
import type { Approval } from "../../../core/action/quorum.ts";
import { narrowest } from "../../../core/action/standing.ts";
import type { Decision } from "../../../core/policy/decide.ts";
import { stillStands } from "../../../core/principal.ts";
import { standingApprovals, unmetRequirements } from "../action-status.ts";
import type { Admission } from "../admission.ts";
import type { Grant } from "../grants.ts";
import { recentDenial } from "../open-action.ts";
import { isRefuted } from "../review/evidence.ts";
import type { Gated } from "../scope.ts";
import { type StandingGrant, unendedStanding } from "./table.ts";

/** A passkey vouched for one action, so no receipt of a standing grant may cite it. */
export function withoutAssertions(approvals: Approval[]): Approval[] {
  return approvals.map((approval) => ({ ...approval, passkey: null }));
}

/** The grants that nothing has ended: not time, use, a revocation or a kill. */
export function liveStanding({ sql, now, directory }: Gated, agent?: string): StandingGrant[] {
  return unendedStanding(sql, now, agent).filter(
    (grant) =>
      !grant.revoked &&
      grant.usedCalls < grant.limits.calls &&
      stillStands(directory.principals.get(grant.agent), grant.keyId) &&
      standingApprovals(directory, grant, grant.approvals).length > 0,
  );
}

/** Today's rules narrow a grant that was given under wider ones. */
function coversCall(shard: Gated, grant: StandingGrant, { call }: Admission, decision: Decision): boolean {
  if (!decision.standing || grant.operation !== call.operation || grant.target !== call.target) return false;
  const limits = narrowest([grant.limits, ...decision.standing]);
  const fitsAmount =
    limits.amount === undefined ||
    (call.amount !== null && toUnits(grant.usedAmount) + toUnits(call.amount) <= toUnits(limits.amount));
  return (
    fitsAmount &&
    grant.usedCalls < limits.calls &&
    shard.now < grant.createdAt + limits.for &&
    decision.requirements.every(({ rule }) => grant.rules.includes(rule)) &&
    unmetRequirements(shard.directory, call, grant.approvals, decision.requirements).length === 0
  );
}

/** A denial or a refutation of this very call beats a grant for calls like it. */
export function standingGrant(shard: Gated, admission: Admission, decision: Decision): Grant | null {
  if (!decision.standing) return null;
  const { call, allowance } = admission;
  const grant = liveStanding(shard, call.agent).find((one) => coversCall(shard, one, admission, decision));
  if (!grant || recentDenial(shard, admission) || isRefuted(shard.sql, call)) return null;
  const approvals = withoutAssertions(standingApprovals(shard.directory, call, grant.approvals));
  const approvedAt = Math.max(...approvals.map(({ at }) => at));
  return {
    kind: "grant",
    allowance,
    approvals,
    approvedAt,
    counter: { kind: "standing", id: grant.id, amount: call.amount ?? "0" },
  };
}
