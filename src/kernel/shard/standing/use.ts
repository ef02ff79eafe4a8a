import { toUnits } from "../../model/action/amount.ts";
import { narrowest } from "../../model/action/standing.ts";
import type { Decision } from "../../model/policy/decide.ts";
import { stillStands } from "../../model/principal.ts";
import { standingApprovals } from "../action-status.ts";
import type { Admission } from "../admission.ts";
import { freshBasis, whyVoid } from "../grant-check.ts";
import type { Grant } from "../grants.ts";
import { recentDenial } from "../open-action.ts";
import type { LeasedShard } from "../scope.ts";
import { isSessionLive } from "../sessions.ts";
import { type StandingGrant, unendedStanding } from "./table.ts";

/** The grants that nothing has ended: not time, use, a revocation or a kill. */
export function liveStanding(shard: LeasedShard, agent?: string): StandingGrant[] {
  const { sql, now, snapshot } = shard;
  return unendedStanding(sql, now, agent).filter(
    (grant) =>
      !grant.revoked &&
      (!grant.session || isSessionLive(shard, grant.session)) &&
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
  if (
    grant.session !== call.session ||
    grant.account !== call.account ||
    (grant.currency ?? null) !== (call.currency ?? null)
  )
    return false;
  const limits = narrowest([grant.limits, ...decision.standing]);
  const fitsAmount =
    limits.amount === undefined ||
    (call.amount !== null && toUnits(grant.usedAmount) + toUnits(call.amount) <= toUnits(limits.amount));
  return (
    fitsAmount &&
    grant.usedCalls < limits.calls &&
    shard.now < grant.createdAt + limits.for &&
    decision.requirements.every(({ rule }) => grant.rules.includes(rule))
  );
}

/** A denial or a refutation of this very call beats a grant for calls like it. */
export function standingGrant(shard: LeasedShard, admission: Admission, decision: Decision): Grant | null {
  if (!decision.standing) return null;
  const { call, allowance } = admission;
  for (const grant of liveStanding(shard, call.agent)) {
    if (!coversCall(shard, grant, admission, decision)) continue;
    const approvals = standingApprovals(shard.snapshot, call, grant.approvals);
    const approvedAt = Math.max(...approvals.map(({ at }) => at));
    const { requirements, reviewers } = decision;
    const basis = {
      ...freshBasis(shard.snapshot, admission),
      keyId: grant.keyId,
      approvals,
      approvedAt,
      requirements,
      reviewers,
    };
    if (whyVoid(shard.snapshot, admission, basis)) continue;
    if (recentDenial(shard, admission) || shard.parts.some((part) => part.disputes?.(shard, call)))
      return null;
    return {
      admission,
      allowance,
      basis,
      counter: { kind: "standing", id: grant.id, amount: call.amount ?? "0" },
    };
  }
  return null;
}
