import { toUnits } from "../../model/action/amount.ts";
import type { Approval } from "../../model/action/quorum.ts";
import { narrowest } from "../../model/action/standing.ts";
import type { Decision } from "../../model/policy/decide.ts";
import { stillStands } from "../../model/principal.ts";
import { standingApprovals, unmetRequirements } from "../action-status.ts";
import type { Admission } from "../admission.ts";
import type { Grant } from "../grants.ts";
import { recentDenial } from "../open-action.ts";
import type { LeasedShard } from "../scope.ts";
import { type StandingGrant, unendedStanding } from "./table.ts";

/** A passkey vouched for one action, so no receipt of a standing grant may cite it. */
export function withoutAssertions(approvals: Approval[]): Approval[] {
  return approvals.map((approval) => ({ ...approval, passkey: null }));
}

/** The grants that nothing has ended: not time, use, a revocation or a kill. */
export function liveStanding({ sql, now, snapshot }: LeasedShard, agent?: string): StandingGrant[] {
  return unendedStanding(sql, now, agent).filter(
    (grant) =>
      !grant.revoked &&
      grant.usedCalls < grant.limits.calls &&
      stillStands(snapshot.principals.get(grant.agent), grant.keyId) &&
      standingApprovals(snapshot, grant, grant.approvals).length > 0,
  );
}

/** Today's rules narrow a grant that was given under wider ones. */
function coversCall(
  shard: LeasedShard,
  grant: StandingGrant,
  { call }: Admission,
  decision: Decision,
): boolean {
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
    unmetRequirements(shard.snapshot, call, grant.approvals, decision.requirements).length === 0
  );
}

/** A denial or a refutation of this very call beats a grant for calls like it. */
export function standingGrant(shard: LeasedShard, admission: Admission, decision: Decision): Grant | null {
  if (!decision.standing) return null;
  const { call, allowance } = admission;
  const grant = liveStanding(shard, call.agent).find((one) => coversCall(shard, one, admission, decision));
  if (!grant || recentDenial(shard, admission) || shard.parts.some((part) => part.disputes?.(shard, call)))
    return null;
  const approvals = withoutAssertions(standingApprovals(shard.snapshot, call, grant.approvals));
  const approvedAt = Math.max(...approvals.map(({ at }) => at));
  return {
    kind: "grant",
    allowance,
    approvals,
    approvedAt,
    counter: { kind: "standing", id: grant.id, amount: call.amount ?? "0" },
  };
}
