import type { ControlSnapshot } from "./control/snapshot.ts";
import { isOwner } from "./model/action/quorum.ts";
import { requirementsUnder } from "./model/policy/escalate.ts";
import { hasAccess, OVERSEERS, type Principal } from "./model/principal.ts";
import type { StoredAction } from "./shard/actions.ts";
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

/** With `visibility: involved`, a person sees their own agents' actions and those that they may decide or have decided. */
export function maySeeAction(
  snapshot: ControlSnapshot,
  person: Principal,
  { agent, decision, approvals, denial }: StoredAction,
): boolean {
  if (seesAll(snapshot, person) || ownsAgent(snapshot, person, agent)) return true;
  const hasDecided = denial?.by === person.id || approvals.some(({ approver }) => approver === person.id);
  return (
    hasDecided ||
    [...decision.requirements, ...requirementsUnder(snapshot.policy, decision.requirements)].some(
      ({ role, owner }) => owner !== "only" && person.roles.includes(role),
    )
  );
}
