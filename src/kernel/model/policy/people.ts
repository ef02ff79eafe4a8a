import type { Principal, PrincipalKind } from "../principal.ts";
import { quoted } from "../text.ts";
import { foresee } from "./foresee.ts";
import { suggestName } from "./nearest.ts";
import type { Operation } from "./operation.ts";
import { matchesAny } from "./pattern.ts";
import type { Policy, Rule } from "./policy.ts";
import { DEFAULT_APPROVERS } from "./schema/rules.ts";
import { openPatterns } from "./warnings.ts";
import { type Location, type Problem, YamlFile } from "./yaml-file.ts";
/** Names in a policy that nobody has. A BLOCK or an approval rule for such a name would match no call, silently. */
export function unknownNames(
  text: string,
  { settings }: Policy,
  principals: Pick<Principal, "id" | "kind" | "roles" | "active">[],
): Problem[] {
  const file = new YamlFile(text);
  const active = (kind: PrincipalKind): typeof principals =>
    principals.filter((one) => one.kind === kind && one.active);
  const check = (names: string[], what: string) => {
    const known = new Set(names);
    return (name: string, at: Location): void => {
      if (!known.has(name)) file.report(at, `${what} ${quoted(name)}.${suggestName(name, known)}`);
    };
  };
  const agentRole = check(
    active("agent").flatMap(({ roles }) => roles),
    "No agent has the role",
  );
  const approverRole = check(
    active("person").flatMap(({ roles }) => roles),
    "No person has the role",
  );
  const agent = check(
    active("agent").map(({ id }) => id),
    "There is no agent",
  );
  for (const key of ["rules", "budgets"] as const) {
    for (const [index, one] of settings[key].entries()) {
      for (const [place, role] of (one.roles ?? []).entries()) agentRole(role, [key, index, "roles", place]);
      for (const [place, id] of (one.agents ?? []).entries()) agent(id, [key, index, "agents", place]);
      const asksPeople = ("decision" in one ? one.decision : one.on_exceed) === "REQUIRE_APPROVAL";
      if (asksPeople && one.approvers?.owner !== "only")
        approverRole((one.approvers ?? DEFAULT_APPROVERS).role, [key, index, "approvers", "role"]);
    }
  }
  for (const role of Object.keys(settings.risk.roles)) agentRole(role, ["risk", "roles", role]);
  for (const [name, { agent_credentials }] of Object.entries(settings.upstreams))
    for (const id of Object.keys(agent_credentials)) agent(id, ["upstreams", name, "agent_credentials", id]);
  return file.problems.toSorted((a, b) => a.line - b.line);
}

function shareAnOperation(policy: Policy, a: Rule, b: Rule): boolean {
  const reaches = (rule: Rule, operation: Operation): boolean =>
    policy.rulesFor({ operation: operation.name, type: operation.type }).includes(rule) &&
    foresee(policy, rule, operation) !== false;
  const shareOpenName = (wide: Rule, narrow: Rule): boolean =>
    openPatterns(policy, narrow).some((pattern) => matchesAny(wide.operations, pattern)) &&
    (!a.types || !b.types || a.types.some((type) => b.types?.includes(type)));
  return (
    policy.operations.some((one) => reaches(a, one) && reaches(b, one)) ||
    shareOpenName(a, b) ||
    shareOpenName(b, a)
  );
}

/** Each person fills one seat, so approval rules that match together ask for the sum of their approvers. */
export function approverSums(text: string, policy: Policy): Problem[] {
  const file = new YamlFile(text);
  const asking = policy.rules.filter((rule) => rule.decision === "REQUIRE_APPROVAL" && !rule.shadow);
  for (const [index, rule] of asking.entries()) {
    const others = asking
      .slice(0, index)
      .filter(
        (other) =>
          (!rule.agents || !other.agents || rule.agents.some((id) => other.agents?.includes(id))) &&
          shareAnOperation(policy, rule, other),
      );
    if (others.length === 0) continue;
    const all = [...others, rule];
    const counts = all.map(({ approvers }) => (approvers ?? DEFAULT_APPROVERS).count);
    const message = `A call that matches ${all.map(({ id }) => `"${id}"`).join(" and ")} needs ${counts.reduce((a, b) => a + b)} different approvers (${counts.join(" + ")}), more than any one of these rules names.`;
    file.report(["rules", policy.rules.indexOf(rule)], message);
  }
  return file.problems;
}
