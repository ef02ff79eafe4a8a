import type { DescribedSubject } from "../action/action.ts";
import { multiplyAmount } from "../action/amount.ts";
import { RuleBindings } from "./cel/bindings.ts";
import { type Agent, type Policy, type Rule, selectsAgent } from "./policy.ts";
import { classify, type Risk, scoreRisk } from "./risk.ts";

export interface RuleResult {
  rule: Rule;
  /** Why its condition could not be evaluated. Such a rule counts as a matching BLOCK. */
  error: string | null;
}

export interface Judgement {
  subject: DescribedSubject;
  risk: Risk;
  /** The rules that matched or failed, shadow rules among them. */
  results: RuleResult[];
}

export interface Occasion {
  agent: Agent;
  /** Rules and risk see the amount times this. */
  count: number;
  now: number;
}

/** Whether a look-up could change what a rule says. */
export function waitsForFacts({ condition }: Rule, { awaits }: DescribedSubject): boolean {
  const variables = awaits ? ["facts", "target", "amount", "currency", "risk"] : ["facts"];
  return condition?.reads.some(([variable = ""]) => variables.includes(variable)) ?? false;
}

/** The risk of one operation, and what its rules and budgets can read. */
export function circumstancesOf(
  policy: Policy,
  subject: DescribedSubject,
  { agent, count, now }: Occasion,
): { risk: Risk; bindings: RuleBindings } {
  const whole = { ...subject, amount: multiplyAmount(subject.amount, count) };
  const { risk: settings } = policy.settings;
  const riskAs = (type: string): Risk => scoreRisk(settings, classify(settings, agent, type), whole);
  const [own, former] = [riskAs(subject.type), subject.formerly && riskAs(subject.formerly.type)];
  const risk = former && former.score > own.score ? former : own;
  return { risk, bindings: new RuleBindings(subject.facts, whole, { agent, risk, now }) };
}

/** The budgets that do not count this call. One whose condition fails does count it. */
export function exemptions(policy: Policy, subject: DescribedSubject, occasion: Occasion): string[] {
  return policy.budgetsFor(subject, occasion.agent).flatMap(({ id }) => {
    const evaluation = policy.budgetConditions
      .get(id)
      ?.evaluate(circumstancesOf(policy, subject, occasion).bindings);
    return evaluation && "value" in evaluation && evaluation.value === false ? id : [];
  });
}

/** A condition that does not know an operation's new name gives the stricter of its answers for that and the old one. */
function isAskedAgain(
  { decision, condition }: Rule,
  { operation }: DescribedSubject,
  answer: unknown,
): boolean {
  if (decision !== "ALLOW") return answer === false;
  return answer === true && !condition?.source.includes(operation.slice(operation.indexOf(".")));
}

/** Scores one operation and runs its rules. `decide` weighs the results. */
export function judge(policy: Policy, subject: DescribedSubject, occasion: Occasion): Judgement {
  const { agent } = occasion;
  const { risk, bindings } = circumstancesOf(policy, subject, occasion);
  const results: RuleResult[] = [];
  for (const rule of subject.known ? policy.rulesFor(subject) : []) {
    if (!selectsAgent(rule, agent) || (subject.facts.knowledge?.skipped && waitsForFacts(rule, subject)))
      continue;
    let evaluation = rule.condition?.evaluate(bindings) ?? { value: true };
    if (subject.formerly && "value" in evaluation && isAskedAgain(rule, subject, evaluation.value)) {
      const former = { ...subject, operation: subject.formerly.operation };
      evaluation = rule.condition?.evaluate(circumstancesOf(policy, former, occasion).bindings) ?? evaluation;
    }
    if ("error" in evaluation) results.push({ rule, error: evaluation.error });
    else if (typeof evaluation.value !== "boolean")
      results.push({ rule, error: "its condition is not true or false" });
    else if (evaluation.value) results.push({ rule, error: null });
  }
  return { subject, risk, results };
}
