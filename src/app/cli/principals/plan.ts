import type { PrincipalEdit } from "../../../kernel/control/people.ts";
import { suggestName } from "../../../kernel/model/policy/nearest.ts";
import type { PrincipalRecord } from "../../api/endpoints/principals.ts";
import type { RosterEntry } from "./roster.ts";

type Editable = Omit<PrincipalEdit, "id">;

export type RosterStep =
  | { change: "add"; id: string; kind: string; after: Editable }
  | { change: "edit"; id: string; before: Editable; after: Editable }
  | { change: "deactivate"; id: string };

export interface RosterPlan {
  steps: RosterStep[];
  /** Admins who are absent from the file. Leaving one out never deactivates them. */
  keptAdmins: string[];
  problems: string[];
}

const folded = (id: string): string => id.toLowerCase();

function editOf(known: PrincipalRecord, { roles, owner, email }: RosterEntry): RosterStep[] {
  const [before, after]: [Editable, Editable] = [{}, {}];
  if (roles && new Set(roles).symmetricDifference(new Set(known.roles)).size > 0)
    [before.roles, after.roles] = [known.roles, roles];
  if (owner !== undefined && owner !== (known.owner ?? null))
    [before.owner, after.owner] = [known.owner ?? null, owner];
  if (email !== undefined && email !== (known.email ?? null))
    [before.email, after.email] = [known.email ?? null, email];
  return Object.keys(after).length > 0 ? [{ change: "edit", id: known.id, before, after }] : [];
}

function entryProblem(
  entry: RosterEntry,
  known: PrincipalRecord | undefined,
  entries: RosterEntry[],
  people: string[],
): string | null {
  const first = entries.find(({ id }) => folded(id) === folded(entry.id));
  const kind = entry.kind ?? known?.kind;
  if (first !== entry) return `is on line ${first?.line} too`;
  if (known && known.id !== entry.id)
    return `is registered as "${known.id}", and ids may not differ by case alone`;
  if (!entry.active) return null;
  if (!kind) return "is new, and needs a kind: person or agent";
  if (known && !known.active) return "has been deactivated, and an id is never used again";
  if (known && known.kind !== kind) return `is registered with the kind ${known.kind}, which cannot change`;
  if (known?.connected) return `was connected by ${known.owner}, and follows that person`;
  if (entry.owner && kind !== "agent") return "has an owner, which is only for agents";
  if (entry.email && kind !== "person") return "has an email address, which is only for people";
  if (entry.owner && entry.owner !== known?.owner && !people.includes(entry.owner))
    return `has the owner "${entry.owner}", who is not an active person.${suggestName(entry.owner, people)}`;
  const sharer = entry.email && entries.find(({ email, active }) => active && email === entry.email);
  return sharer && sharer !== entry ? `has the same email address as "${sharer.id}"` : null;
}

/** People come before the agents that they own, and new admins before others lose that role. */
function rank(step: RosterStep): number {
  if (step.change === "deactivate") return 4;
  if (step.change === "add") return step.kind === "person" ? 0 : 1;
  return step.after.roles?.includes("admin") ? 2 : 3;
}

/** What makes the registry match the entries. Kinds of principal that they do not list are left alone. */
export function planRoster(
  entries: RosterEntry[],
  registry: PrincipalRecord[],
  keepAbsent: boolean,
): RosterPlan {
  const byId = new Map(registry.map((one) => [folded(one.id), one]));
  const listed = entries.map((entry) => ({ entry, known: byId.get(folded(entry.id)) }));
  const kinds = new Set(listed.map(({ entry, known }) => entry.kind ?? known?.kind));
  const named = new Set(entries.map(({ id }) => folded(id)));
  const absent = registry.filter(
    ({ id, kind, active, connected }) =>
      !keepAbsent && active && !connected && kind !== "verifier" && kinds.has(kind) && !named.has(folded(id)),
  );
  const keptAdmins = absent
    .filter((one) => one.kind === "person" && one.roles.includes("admin"))
    .map(({ id }) => id);

  const steps = listed.flatMap(({ entry, known }): RosterStep[] => {
    const { id, kind = "", roles = [], owner, email } = entry;
    if (!entry.active) return known?.active ? [{ change: "deactivate", id }] : [];
    return known
      ? editOf(known, entry)
      : [{ change: "add", id, kind, after: { roles, ...(owner && { owner }), ...(email && { email }) } }];
  });
  for (const { id } of absent) if (!keptAdmins.includes(id)) steps.push({ change: "deactivate", id });

  const leaving = new Set(steps.flatMap(({ change, id }) => (change === "deactivate" ? id : [])));
  const people = [...registry, ...entries]
    .filter(({ id, kind, active }) => active && kind === "person" && !leaving.has(id))
    .map(({ id }) => id);
  const problems = listed.flatMap(({ entry, known }) => {
    const problem = entryProblem(entry, known, entries, people);
    return problem ? `line ${entry.line}: "${entry.id}" ${problem.replace(/(?<![.?])$/, ".")}` : [];
  });
  return { steps: steps.sort((a, b) => rank(a) - rank(b)), keptAdmins, problems };
}

export function describeRosterStep(step: RosterStep): string {
  if (step.change === "deactivate") return `- ${step.id}: deactivate for good`;
  const text = (value: string | string[] | null | undefined): string =>
    [value ?? []].flat().join(", ") || "none";
  const parts = (["roles", "owner", "email"] as const)
    .filter((member) => member in step.after)
    .map(
      (member) =>
        `${member} ${step.change === "edit" ? `${text(step.before[member])} -> ` : ""}${text(step.after[member])}`,
    );
  return step.change === "add"
    ? `+ ${step.id}: ${[step.kind, ...parts].join("; ")}`
    : `~ ${step.id}: ${parts.join("; ")}`;
}
