import type { DescribedSubject } from "../action/action.ts";
import type { Amount } from "../action/amount.ts";
import { denominated } from "./budget-currency.ts";
import type { Verdict } from "./decide.ts";
import { describeBudget } from "./escalate.ts";
import { exemptions, judge, type Occasion, type RuleResult } from "./judge.ts";
import { matchesAny } from "./pattern.ts";
import { type Agent, type Policy, type Rule, selectsAgent } from "./policy.ts";
import type { Risk } from "./risk.ts";

export interface RuleExplanation {
  id: string;
  decision: Verdict;
  shadow: boolean;
  result: "matches" | "fails" | "skipped";
  why: string;
}

export interface SubjectExplanation {
  operation: string;
  type: string;
  target: string | null;
  amount: Amount;
  risk: Risk;
  rules: RuleExplanation[];
  budgets: string[];
}

function whySkipped(rule: Rule, subject: DescribedSubject, agent: Agent): string {
  if (!subject.known) return "the request matches no operation";
  if (!matchesAny(rule.operations, subject.operation)) return `it is for ${rule.operations.join(", ")}`;
  if (rule.types && !rule.types.includes(subject.type))
    return `it is for the type ${rule.types.join(" or ")}`;
  if (selectsAgent(rule, agent)) return `${rule.when} is false`;
  return rule.roles
    ? `it is for the role ${rule.roles.join(" or ")}`
    : `it is for ${rule.agents?.join(" or ")}`;
}

function outcomeOf({ rule, error }: RuleResult): Pick<RuleExplanation, "result" | "why"> {
  if (error !== null) return { result: "fails", why: `${error}, which counts as BLOCK` };
  return { result: "matches", why: rule.when ? `${rule.when} is true` : "it has no condition" };
}

/** What each rule made of one operation. Whether a rule matched comes from `judge`, as it does in a decision. */
export function explainSubject(
  policy: Policy,
  subject: DescribedSubject,
  occasion: Occasion,
): SubjectExplanation {
  const { risk, results } = judge(policy, subject, occasion);
  const rules = policy.rules.map((rule): RuleExplanation => {
    const { id, decision, shadow } = rule;
    const result = results.find((one) => one.rule === rule);
    return result
      ? { id, decision, shadow, ...outcomeOf(result) }
      : { id, decision, shadow, result: "skipped", why: whySkipped(rule, subject, occasion.agent) };
  });
  const { operation, type, target, amount } = subject;
  const exempt = exemptions(policy, subject, occasion);
  const budgets = policy
    .budgetsFor(subject, occasion.agent)
    .filter(({ id }) => !exempt.includes(id))
    .map((budget) => describeBudget(denominated(policy, budget)));
  return { operation, type, target, amount, risk, rules, budgets };
}
