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

/** Scores one operation and runs its rules. `decide` weighs the results. */
export function judge(policy: Policy, subject: DescribedSubject, { agent, count, now }: Occasion): Judgement {
  const whole = { ...subject, amount: multiplyAmount(subject.amount, count) };
  const risk = scoreRisk(policy.settings.risk, classify(policy.settings.risk, agent, subject.type), whole);
  const bindings = new RuleBindings(subject.facts, whole, { agent, risk, now });
  const results: RuleResult[] = [];
  for (const rule of subject.known ? policy.rulesFor(subject) : []) {
    if (!selectsAgent(rule, agent)) continue;
    const evaluation = rule.condition?.evaluate(bindings) ?? { value: true };
    if ("error" in evaluation) results.push({ rule, error: evaluation.error });
    else if (typeof evaluation.value !== "boolean")
      results.push({ rule, error: "its condition is not true or false" });
    else if (evaluation.value) results.push({ rule, error: null });
  }
  return { subject, risk, results };
}
