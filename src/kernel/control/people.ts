import { isOwner } from "../model/action/quorum.ts";
import { counted } from "../model/plural.ts";
import { suggestName } from "../model/policy/nearest.ts";
import { ADMINS, hasAccess, type Principal } from "../model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { quoted } from "../model/text.ts";
import type { Change } from "./change.ts";
import { findPrincipal } from "./principals.ts";
import type { Publication } from "./published.ts";
import { countAdmins, publishQuorum, QUORUM } from "./quorum.ts";
import type { ControlSnapshot } from "./snapshot.ts";
export function agentsOwnedBy({ principals }: ControlSnapshot, person: string): Principal[] {
  return [...principals.values()].filter(
    (one) => one.kind === "agent" && one.active && isOwner(person, one.owner),
  );
}

/** Why administration would be locked if this admin were one no longer. */
export function adminShortage(snapshot: ControlSnapshot, admin: Principal): Refusal | null {
  if (!hasAccess(admin, ADMINS)) return null;
  const [left, needed] = [countAdmins(snapshot) - 1, snapshot.get(QUORUM).inForce];
  if (left === 0) return refuse("conflict", "The last admin cannot be deactivated, or lose that role.");
  return left < needed
    ? refuse(
        "conflict",
        `That would leave ${counted(left, "admin")}, and admin_quorum is ${needed}. Add another admin or lower the quorum first.`,
      )
    : null;
}

/** Publishes a changed principal, with what follows from it for the quorum and for the agents that it connected. */
export function publishChanged(
  snapshot: ControlSnapshot,
  publication: Publication,
  before: Principal,
  after: Principal,
): void {
  const lost = before.roles
    .filter((role) => !after.roles.includes(role))
    .map((role) => [role, publication.epoch]);
  publication.principal(
    lost.length > 0 ? { ...after, roles_lost: { ...before.roles_lost, ...Object.fromEntries(lost) } } : after,
  );
  if (hasAccess(after, ADMINS) && !hasAccess(before, ADMINS))
    publishQuorum(snapshot, publication, snapshot.get(QUORUM).wanted, countAdmins(snapshot) + 1);
  for (const agent of after.kind === "person" ? agentsOwnedBy(snapshot, after.id) : [])
    if (agent.connected) publication.principal({ ...agent, roles: after.roles, active: after.active });
}

export interface Deactivated {
  /** The person's agents that stopped with them. */
  stopped: string[];
  /** Those that go on with no active owner. */
  orphaned: string[];
}

export const deactivatePrincipal: Change<{ id: string; agents?: boolean }, Deactivated> = {
  operation: "gate.principal.deactivate",
  access: ADMINS,
  plan({ snapshot }, { input }) {
    const principal = findPrincipal(snapshot, input.id);
    if (isRefusal(principal)) return principal;
    const owned = principal.kind === "person" ? agentsOwnedBy(snapshot, principal.id) : [];
    const stopping = owned.filter(({ connected }) => connected || input.agents);
    const result = {
      stopped: stopping.map(({ id }) => id),
      orphaned: owned.filter((one) => !stopping.includes(one)).map(({ id }) => id),
    };
    if (!principal.active && stopping.length === 0) return { unchanged: result };
    return (
      adminShortage(snapshot, principal) ?? {
        details: { principal: principal.id, ...(owned.length > 0 && result) },
        apply(publication) {
          for (const one of [principal, ...stopping]) publication.principal({ ...one, active: false });
          return result;
        },
      }
    );
  },
};

/** Null removes an owner or an address. */
export interface PrincipalEdit {
  id: string;
  roles?: string[];
  owner?: string | null;
  email?: string | null;
}

function editProblem(
  { principals }: ControlSnapshot,
  principal: Principal,
  { roles, owner, email }: PrincipalEdit,
): Refusal | null {
  if (!principal.active) return refuse("conflict", `"${principal.id}" has been deactivated.`);
  if (principal.connected && (roles || owner !== undefined))
    return refuse(
      "conflict",
      `"${principal.id}" was connected by ${principal.owner}, and has that person's roles.`,
    );
  if (owner && principal.kind !== "agent") return refuse("bad_request", "Only an agent has an owner.");
  if (email && principal.kind !== "person")
    return refuse("bad_request", "Only a person has an email address.");
  const people = [...principals.values()].filter((one) => one.active && one.kind === "person");
  if (owner && !people.some(({ id }) => id === owner))
    return refuse(
      "bad_request",
      `There is no active person ${quoted(owner)}.${suggestName(
        owner,
        people.map(({ id }) => id),
      )}`,
    );
  return email && people.some((other) => other.email === email && other.id !== principal.id)
    ? refuse("conflict", "Another person has that email address.")
    : null;
}

export const editPrincipal: Change<PrincipalEdit, null> = {
  operation: "gate.principal.edit",
  access: ADMINS,
  plan({ snapshot }, { input }) {
    const before = findPrincipal(snapshot, input.id);
    if (isRefusal(before)) return before;
    const roles = [...new Set(input.roles ?? before.roles)];
    const owner = input.owner === undefined ? before.owner : (input.owner ?? undefined);
    const email = input.email === undefined ? before.email : (input.email ?? undefined);
    const gains =
      roles.some((role) => !before.roles.includes(role)) || owner !== before.owner || email !== before.email;
    if (!gains && roles.length === new Set(before.roles).size) return { unchanged: null };
    const problem =
      editProblem(snapshot, before, input) ??
      (roles.includes("admin") ? null : adminShortage(snapshot, before));
    return (
      problem ?? {
        details: {
          principal: before.id,
          roles,
          previous_roles: before.roles,
          owner: owner ?? null,
          previous_owner: before.owner ?? null,
          email_changed: email !== before.email,
        },
        needsQuorum: gains,
        apply(publication) {
          publishChanged(snapshot, publication, before, { ...before, roles, owner, email });
          return null;
        },
      }
    );
  },
};
