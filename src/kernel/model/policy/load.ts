import { hashPolicy } from "../hash.ts";
import { type Refusal, refuse } from "../refusal.ts";
import { RULE_VARIABLES } from "./cel/bindings.ts";
import type { Expression } from "./cel/expression.ts";
import { checkKnowledge } from "./check-knowledge.ts";
import { crossCheck } from "./cross-check.ts";
import { type PolicyKeys, reportUnenforced } from "./keys.ts";
import { compileAt, NOT_A_ZONE } from "./operation.ts";
import { Policy } from "./policy.ts";
import { policySchemaWith } from "./schema/policy.ts";
import { compileUpstream, type Upstream } from "./upstream.ts";
import { formatProblem, type Location, type Problem, type Report, YamlFile } from "./yaml-file.ts";

const MAX_REPORTED_PROBLEMS = 20;

/** Returns the policy, or everything that is wrong with it, in the file's order. */
export function loadPolicy(
  text: string,
  features: PolicyKeys[],
  { isActive = false } = {},
): Policy | Problem[] {
  const file = new YamlFile(text);
  const settings = file.parse(policySchemaWith(features));
  const problems = (): Problem[] => file.problems.toSorted((a, b) => a.line - b.line);
  if (!settings) return problems();

  const upstreams = new Map<string, Upstream>();
  for (const [name, document] of Object.entries(settings.upstreams)) {
    const report: Report = (location, message) => file.report(["upstreams", name, ...location], message);
    upstreams.set(name, compileUpstream(name, document, report, settings.gateway));
  }
  const condition = (source: string | undefined, at: Location): Expression | undefined =>
    compileAt(source, RULE_VARIABLES, at, file.report, settings.conditions);
  for (const [name, source] of Object.entries(settings.conditions)) condition(source, ["conditions", name]);
  const rules = settings.rules.map((rule, index) => ({
    ...rule,
    condition: condition(rule.when, ["rules", index, "when"]),
  }));
  const budgets = new Map(
    settings.budgets.map(({ id, when }, index) => [id, condition(when, ["budgets", index, "when"])]),
  );
  const policy = new Policy(hashPolicy(text), settings, upstreams, rules, budgets);
  checkKnowledge(policy, file.report);
  crossCheck(policy, file.report);
  reportUnenforced(policy, features, file.report);
  for (const { check } of features) check?.(policy, file.report);
  // Release 0.1.0 took any time zone. Such a policy stays in force, and only its faulty rule blocks.
  return file.problems.every(({ message }) => isActive && message.endsWith(NOT_A_ZONE)) ? policy : problems();
}

export function policyRefusal(problems: Problem[]): Refusal {
  const shown = problems.slice(0, MAX_REPORTED_PROBLEMS);
  const more = problems.length > shown.length ? [`and ${problems.length - shown.length} more`] : [];
  const lines = [
    "The policy was not accepted, and the active one is unchanged.",
    ...shown.map(formatProblem),
    ...more,
  ];
  return refuse("bad_request", lines.join("\n"), { facts: { problems: shown } });
}
