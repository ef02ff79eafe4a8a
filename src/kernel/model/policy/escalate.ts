import type { Requirement } from "../action/quorum.ts";
import { formatMoney } from "../money.ts";
import { formatDuration } from "../time.ts";
import type { DenominatedBudget } from "./budget-currency.ts";
import type { Decision } from "./decide.ts";
import type { Policy } from "./policy.ts";
import { DEFAULT_APPROVERS } from "./schema/rules.ts";

/** No rule's id has a dot. */
const BUDGET_PREFIX = "budget.";

export function describeBudget({ id, calls, amount, per, by, shared, ...unit }: DenominatedBudget): string {
  const limits = [
    calls === undefined ? [] : `${calls} calls`,
    amount === undefined ? [] : unit.currency ? formatMoney(amount, unit) : `an amount of ${amount}`,
  ].flat();
  return `budget "${id}" (${limits.join(" and ")} per ${formatDuration(per)} for ${shared && by === "agent" ? "all agents" : `each ${by}`})`;
}

/**
 * The decision once exceeded budgets with `on_exceed: REQUIRE_APPROVAL` are counted. People whom a rule
 * already asks for answer for a budget too, unless the budget names its own approvers.
 */
export function escalate(decision: Decision, exceeded: DenominatedBudget[]): Decision {
  const asking = exceeded.filter((budget) => budget.on_exceed === "REQUIRE_APPROVAL");
  if (asking.length === 0 || decision.decision === "BLOCK") return decision;
  const named = asking.filter((budget) => budget.approvers);
  const adding = decision.requirements.length + named.length > 0 ? named : asking.slice(0, 1);
  return {
    ...decision,
    decision: "REQUIRE_APPROVAL",
    reasons: [
      ...(decision.decision === "ALLOW" ? [] : decision.reasons),
      ...asking.map((budget) => `It goes over the ${describeBudget(budget)}.`),
    ],
    requirements: [
      ...decision.requirements,
      ...adding.map((budget) => ({
        rule: BUDGET_PREFIX + budget.id,
        ...(budget.approvers ?? DEFAULT_APPROVERS),
        passkey: false,
      })),
    ],
    standing: null,
  };
}

/** The same seats, for the people whom their rules and budgets name in this policy. One whose rule is gone stays. */
export function requirementsUnder({ rules, settings }: Policy, requirements: Requirement[]): Requirement[] {
  return requirements.map((need) => {
    const budget = settings.budgets.find(({ id }) => BUDGET_PREFIX + id === need.rule);
    if (budget) return { ...need, ...(budget.approvers ?? DEFAULT_APPROVERS) };
    const rule = rules.find(
      ({ id, decision, shadow }) => id === need.rule && decision === "REQUIRE_APPROVAL" && !shadow,
    );
    return rule
      ? { ...need, ...(rule.approvers ?? DEFAULT_APPROVERS), passkey: rule.passkey ?? false }
      : need;
  });
}
