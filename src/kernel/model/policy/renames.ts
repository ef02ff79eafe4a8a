import { formatDuration } from "../time.ts";
import { routesOf, serviceAddress } from "./kill-escape.ts";
import { matchesAny } from "./pattern.ts";
import type { Policy } from "./policy.ts";
import type { Budget } from "./schema/rules.ts";
import type { Upstream } from "./upstream.ts";
/** For each kind of thing that a policy names, the earlier name by the later one. */
export type Renames = Record<"upstreams" | "operations" | "budgets", Map<string, string>>;

/** Pairs each name that is new with one that has gone and is the same thing. */
function pairUp<Item>(
  before: Map<string, Item>,
  after: Map<string, Item>,
  isSame: (old: Item, now: Item) => boolean,
): Map<string, string> {
  const stays = (name: string): boolean => {
    const [old, now] = [before.get(name), after.get(name)];
    return old !== undefined && now !== undefined && isSame(old, now);
  };
  const gone = [...before].filter(([name]) => !stays(name));
  const pairs = new Map<string, string>();
  for (const [name, now] of after) {
    const index = stays(name) ? -1 : gone.findIndex(([, old]) => isSame(old, now));
    const [found] = index === -1 ? [] : gone.splice(index, 1);
    if (found) pairs.set(name, found[0]);
  }
  return pairs;
}

function shapesOf(upstream: Upstream): Map<string, string> {
  return new Map(
    routesOf(upstream).map(({ value, method, segments }) => [
      `${upstream.name}.${value}`,
      JSON.stringify([
        method,
        upstream.operations.get(value)?.only?.source,
        segments.map(({ literals, rest }) => [literals, rest]),
      ]),
    ]),
  );
}

/** What an operation was called, also where only its upstream has a new name. */
function earlierName({ upstreams, operations }: Renames, operation: string): string {
  const [upstream = ""] = operation.split(".");
  return (
    operations.get(operation) ?? (upstreams.get(upstream) ?? upstream) + operation.slice(upstream.length)
  );
}

/** An upstream is known by its address, an operation by its route, and a budget by what it counts. */
export function renamesBetween(before: Policy, after: Policy): Renames {
  const upstreams = pairUp(
    new Map(before.upstreams),
    new Map(after.upstreams),
    (old, now) => serviceAddress(old) === serviceAddress(now),
  );
  const operations = [...after.upstreams.values()].flatMap((now) => {
    const old = before.upstreams.get(upstreams.get(now.name) ?? now.name);
    return old ? [...pairUp(shapesOf(old), shapesOf(now), (a, b) => a === b)] : [];
  });
  const renames = { upstreams, operations: new Map(operations), budgets: new Map<string, string>() };
  const countTheSame = (old: Budget, now: Budget): boolean => {
    const counted = [...after.operations.map(({ name }) => name), ...now.operations].filter((name) =>
      matchesAny(now.operations, name),
    );
    return (
      old.by === now.by &&
      old.shared === now.shared &&
      counted.some((name) => matchesAny(old.operations, earlierName(renames, name)))
    );
  };
  const byId = ({ settings }: Policy): Map<string, Budget> =>
    new Map(settings.budgets.map((budget) => [budget.id, budget]));
  const limitsOf = ({ id, operations, ...limits }: Budget): string => JSON.stringify(limits);
  // Equal limits first, so that two budgets on one operation which are both renamed each keep their own spending.
  const exact = pairUp(
    byId(before),
    byId(after),
    (old, now) => countTheSame(old, now) && limitsOf(old) === limitsOf(now),
  );
  const rest = (policy: Policy, taken: Iterable<string>): Map<string, Budget> => {
    const budgets = byId(policy);
    for (const id of taken) budgets.delete(id);
    return budgets;
  };
  renames.budgets = new Map([
    ...exact,
    ...pairUp(rest(before, exact.values()), rest(after, exact.keys()), countTheSame),
  ]);
  return renames;
}

/** What a change of policy does to the spending that budgets have counted so far. */
export function budgetNotes(before: Policy, after: Policy): string[] {
  const { budgets: renamed } = renamesBetween(before, after);
  return after.settings.budgets.flatMap(({ id, per, by, shared }) => {
    const old = before.settings.budgets.find((one) => one.id === (renamed.get(id) ?? id));
    if (!old) return `Budget "${id}" is new, and starts with nothing spent.`;
    if (old.shared !== shared)
      return `Budget "${id}" is ${shared ? "now" : "no longer"} shared, so earlier spends will not count.`;
    if (old.by !== by) return `Budget "${id}" is now kept by ${by}, so earlier spends will not count.`;
    const notes = old.id === id ? [] : [`Budget "${id}" takes over what was spent under "${old.id}".`];
    if (old.per === per) return notes;
    const [was, now] = [formatDuration(old.per), formatDuration(per)];
    return [
      ...notes,
      per > old.per
        ? `Budget "${id}": earlier spends will not count for ${now}. Each still lapses ${was} after it was made.`
        : `Budget "${id}": earlier spends still count for ${was}, not ${now}.`,
    ];
  });
}
