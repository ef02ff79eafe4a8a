import type { Policy } from "../model/policy/policy.ts";
import { type Renames, renamesBetween } from "../model/policy/renames.ts";
import type { Publication } from "./published.ts";
import { type ControlSnapshot, setting } from "./snapshot.ts";

/** By kind and present name, every earlier name of a thing that a policy has renamed, the first one first. */
type FormerNames = Record<keyof Renames, [name: string, former: string[]][]>;

const FORMER_NAMES = setting<FormerNames>("former_names", { upstreams: [], operations: [], budgets: [] });

/** What an upstream, an operation or a budget was called before. Whatever is kept under a name looks there too. */
export function formerNames(snapshot: ControlSnapshot, kind: keyof Renames, name: string): string[] {
  const known = snapshot.get(FORMER_NAMES)[kind].find(([present]) => present === name)?.[1];
  if (known || kind !== "operations") return known ?? [];
  const [upstream = ""] = name.split(".");
  return formerNames(snapshot, "upstreams", upstream).map((former) => former + name.slice(upstream.length));
}

/** The name under which a thing's spending is kept for good. */
export function firstName(snapshot: ControlSnapshot, kind: keyof Renames, name: string): string {
  return formerNames(snapshot, kind, name)[0] ?? name;
}

function namesIn({ upstreams, operations, settings }: Policy): Record<keyof Renames, string[]> {
  return {
    upstreams: [...upstreams.keys()],
    operations: operations.map(({ name }) => name),
    budgets: settings.budgets.map(({ id }) => id),
  };
}

export function publishFormerNames(
  snapshot: ControlSnapshot,
  publication: Publication,
  earlierPolicies: Policy[],
  after: Policy,
): void {
  // The latest first. An older one speaks only of a name that no later one has, nor has given a past.
  const renames: Renames = { upstreams: new Map(), operations: new Map(), budgets: new Map() };
  const later = { upstreams: new Set<string>(), operations: new Set<string>(), budgets: new Set<string>() };
  for (const before of earlierPolicies) {
    const found = renamesBetween(before, after);
    for (const kind of ["upstreams", "operations", "budgets"] as const) {
      for (const [name, old] of found[kind])
        if (!renames[kind].has(name) && !later[kind].has(name) && !later[kind].has(old))
          renames[kind].set(name, old);
      for (const name of namesIn(before)[kind]) later[kind].add(name);
    }
  }
  const updated = (kind: keyof Renames, names: string[]): [string, string[]][] => {
    const earlier = snapshot.get(FORMER_NAMES)[kind];
    const renamed = renames[kind];
    const gone = new Set(renamed.values());
    const list = new Map(earlier.filter(([name]) => !gone.has(name)));
    for (const [name, old] of renamed)
      list.set(name, [...new Set([...formerNames(snapshot, kind, old), old])]);
    // A name that another thing began under is taken, so a newcomer to it keeps its spending under a new one.
    const taken = new Set([...list.values()].map(([first]) => first));
    for (const name of names)
      if (taken.has(name) && !list.has(name)) list.set(name, [`${name}#${publication.epoch}`]);
    return [...list];
  };
  publication.set(FORMER_NAMES, {
    upstreams: updated("upstreams", [...after.upstreams.keys()]),
    operations: updated(
      "operations",
      after.operations.map(({ name }) => name),
    ),
    budgets: updated(
      "budgets",
      after.settings.budgets.map(({ id }) => id),
    ),
  });
}
