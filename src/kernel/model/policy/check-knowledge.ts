import { type Expression, namesRead } from "./cel/expression.ts";
import { routesOf } from "./kill-escape.ts";
import { suggestName } from "./nearest.ts";
import { type LookUp, lookUpExpressions, type Operation } from "./operation.ts";
import { matchesAny } from "./pattern.ts";
import type { Policy } from "./policy.ts";
import type { Selector } from "./schema/rules.ts";
import type { Location, Report } from "./yaml-file.ts";

function cycleThrough(operation: Operation, fact: string, path: string[] = []): string[] | undefined {
  if (path.includes(fact)) return fact === path[0] ? [...path, fact] : undefined;
  const lookUp = operation.lookUps.get(fact);
  return namesRead("facts", lookUp ? lookUpExpressions(lookUp) : [])
    .map((next) => cycleThrough(operation, next, [...path, fact]))
    .find(Boolean);
}

function isGraphqlField(policy: Policy, { name }: Operation): boolean {
  return [...policy.upstreams.values()].some(
    ({ graphql, openPrefixes }) => graphql && openPrefixes.some((prefix) => name.startsWith(prefix)),
  );
}

function checkLookUp(policy: Policy, operation: Operation, lookUp: LookUp, report: Report): void {
  const source = policy.sourceOf(lookUp, operation);
  const upstream = policy.upstreams.get(source?.name.split(".")[0] ?? "");
  if (!source || !upstream) {
    report(
      ["call"],
      `No operation is declared as "${lookUp.call}".${suggestName(
        lookUp.call,
        policy.operations.map(({ name }) => name),
      )}`,
    );
    return;
  }
  if (source.type !== "read")
    report(["call"], `A look-up may only read, and ${source.name} has the type ${source.type}.`);
  if (isGraphqlField(policy, source)) report(["call"], "A GraphQL field cannot be looked up.");
  const isMcp = upstream.settings.protocol === "mcp";
  for (const { part } of lookUp.values)
    if ((part === "arguments") !== isMcp)
      report(
        [part],
        isMcp ? "An MCP tool takes arguments." : "An HTTP operation takes path, query and body.",
      );
  const route = routesOf(upstream).find(({ value }) => source.name === `${upstream.name}.${value}`);
  const needed = route?.segments.flatMap(({ names }) => names) ?? [];
  const given = lookUp.values.flatMap(({ part, name }) => (part === "path" ? name : []));
  for (const name of needed)
    if (!given.includes(name)) report(["path"], `needs "${name}" for ${source.name}`);
  for (const name of given)
    if (route && !needed.includes(name))
      report(["path", name], `${source.name} has no {${name}}.${suggestName(name, needed)}`);
}

function checkOperation(policy: Policy, operation: Operation, report: Report): void {
  for (const [fact, lookUp] of operation.lookUps) {
    checkLookUp(policy, operation, lookUp, (at, message) => report(["facts", fact, ...at], message));
    const cycle = cycleThrough(operation, fact);
    if (cycle) report(["facts", fact], `The facts form a cycle: ${cycle.join(", ")}.`);
  }
  if (!isGraphqlField(policy, operation)) return;
  const why = "cannot read a GraphQL reply, whose members the request can rename";
  if (operation.hide.length > 0) report(["hide"], why);
  if (namesRead("reply", [...operation.remember.values()]).length > 0) report(["remember"], why);
}

/** Finds the mistakes in look-ups and memory that lie between the parts of a policy. */
export function checkKnowledge(policy: Policy, report: Report): void {
  for (const { name, operations } of policy.upstreams.values()) {
    for (const [key, operation] of operations) {
      const at = [
        "upstreams",
        name,
        ...(isGraphqlField(policy, operation) ? ["graphql"] : []),
        "operations",
        key,
      ];
      checkOperation(policy, operation, (below, message) => report([...at, ...below], message));
    }
  }
  const lists = new Set(policy.operations.flatMap(({ remember }) => [...remember.keys()]));
  const check = ({ operations, types }: Selector, condition: Expression | undefined, at: Location): void => {
    for (const name of namesRead("memory", [condition]))
      if (!lists.has(name)) report(at, `No operation remembers "${name}".${suggestName(name, lists)}`);
    for (const name of namesRead("facts", [condition])) {
      const selected = policy.operations.filter(
        (one) => matchesAny(operations, one.name) && (!types || types.includes(one.type)),
      );
      const facts = new Set(selected.flatMap(({ lookUps }) => [...lookUps.keys()]));
      if (!facts.has(name))
        report(at, `None of its operations has the fact "${name}".${suggestName(name, facts)}`);
    }
  };
  for (const [index, rule] of policy.rules.entries()) check(rule, rule.condition, ["rules", index, "when"]);
  for (const [index, budget] of policy.settings.budgets.entries()) {
    check(budget, policy.budgetConditions.get(budget.id), ["budgets", index, "when"]);
    if (budget.shared && budget.by === "session")
      report(["budgets", index, "shared"], "cannot go with by: session, since a session has one agent");
  }
}
