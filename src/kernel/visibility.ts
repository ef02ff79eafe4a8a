import type { ControlSnapshot } from "./control/snapshot.ts";
import { isOwner } from "./model/action/quorum.ts";
import { requirementsUnder } from "./model/policy/escalate.ts";
import { DEFAULT_APPROVERS } from "./model/policy/schema/rules.ts";
import { hasAccess, OVERSEERS, type Principal } from "./model/principal.ts";
import type { StoredAction } from "./shard/actions.ts";
import type { StandingGrant } from "./shard/standing/table.ts";

/** Whether a person may see every agent's calls. */
export function seesAll(snapshot: ControlSnapshot, person: Principal): boolean {
  return (
    person.kind !== "person" ||
    snapshot.policy.settings.visibility === "everyone" ||
    hasAccess(person, OVERSEERS)
  );
}

export function ownsAgent({ principals }: ControlSnapshot, { id }: Principal, agent: string): boolean {
  return isOwner(id, principals.get(agent)?.owner);
}

/** Whether a person may see all of one agent's calls. */
export function maySeeAgent(snapshot: ControlSnapshot, person: Principal, agent: string): boolean {
  return seesAll(snapshot, person) || ownsAgent(snapshot, person, agent);
}

/** A standing grant is seen by those who gave it, and those whom its rules ask. */
export function maySeeGrant(
  snapshot: ControlSnapshot,
  person: Principal,
  { agent, rules, approvals }: StandingGrant,
): boolean {
  return (
    maySeeAgent(snapshot, person, agent) ||
    approvals.some(({ approver }) => approver === person.id) ||
    snapshot.policy.rules.some(
      ({ id, decision, shadow, approvers: { role, owner } = DEFAULT_APPROVERS }) =>
        rules.includes(id) &&
        decision === "REQUIRE_APPROVAL" &&
        !shadow &&
        owner !== "only" &&
        person.roles.includes(role),
    )
  );
}

/** With `visibility: involved`, a person sees their own agents' actions and those that they may decide or have decided. */
export function maySeeAction(
  snapshot: ControlSnapshot,
  person: Principal,
  { agent, decision, approvals, denial, withdrawnBy }: StoredAction,
): boolean {
  if (maySeeAgent(snapshot, person, agent)) return true;
  const deciders = [denial?.by, ...approvals.map(({ approver }) => approver), ...(withdrawnBy ?? [])];
  return (
    deciders.includes(person.id) ||
    [...decision.requirements, ...requirementsUnder(snapshot.policy, decision.requirements)].some(
      ({ role, owner }) => owner !== "only" && person.roles.includes(role),
    )
  );
}
