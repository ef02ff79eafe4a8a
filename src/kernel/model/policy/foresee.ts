import { RuleBindings, SubjectBindings } from "./cel/bindings.ts";
import type { Operation } from "./operation.ts";
import { type Agent, type Policy, type Rule, selectsAgent } from "./policy.ts";
import { classify, scoreRisk } from "./risk.ts";

const NO_REQUEST = { method: "", path: {}, query: {}, body: {}, headers: {}, unreadable: null };

function subjectOf({ name, type }: Operation): {
  operation: string;
  type: string;
  target: null;
  amount: string;
} {
  return { operation: name, type, target: null, amount: "0" };
}

/** Whether a rule's condition holds for every call of an operation, or for none. Null when the call decides. */
export function foresee(
  policy: Policy,
  { condition }: Rule,
  operation: Operation,
  agent?: Agent,
): boolean | null {
  if (!condition) return true;
  const isFixed: Record<string, boolean> = {
    operation: true,
    amount: !operation.amount,
    agent: agent !== undefined,
  };
  if (!condition.reads.every(([variable = ""]) => isFixed[variable])) return null;
  const subject = subjectOf(operation);
  const { risk: settings } = policy.settings;
  const bindings = agent
    ? new RuleBindings(NO_REQUEST, subject, {
        agent,
        risk: scoreRisk(settings, classify(settings, agent, operation.type), { ...operation, amount: "0" }),
        now: 0,
      })
    : new SubjectBindings(NO_REQUEST, subject);
  const evaluation = condition.evaluate(bindings);
  return "value" in evaluation && typeof evaluation.value === "boolean" ? evaluation.value : null;
}

/** Whether the rules could let some call of this operation by this agent through, with approval if need be. */
export function couldUse(policy: Policy, operation: Operation, agent: Agent): boolean {
  const rules = policy
    .rulesFor(subjectOf(operation))
    .filter((rule) => !rule.shadow && selectsAgent(rule, agent))
    .map((rule) => ({ blocks: rule.decision === "BLOCK", holds: foresee(policy, rule, operation, agent) }));
  return (
    rules.some(({ blocks, holds }) => !blocks && holds !== false) &&
    !rules.some(({ blocks, holds }) => blocks && holds === true)
  );
}
