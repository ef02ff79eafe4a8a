import type { DescribedSubject } from "../../../kernel/model/action/action.ts";
import {
  type Amount,
  exceeds,
  formatUnits,
  multiplyAmount,
  toUnits,
} from "../../../kernel/model/action/amount.ts";
import { type DenominatedBudget, denominated } from "../../../kernel/model/policy/budget-currency.ts";
import { exemptions, type Occasion } from "../../../kernel/model/policy/judge.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import type { Trial } from "./cases.ts";
/** The budgets that a call would go over, if each of its accounts had spent this much. */
export function budgetsExceeded(
  policy: Policy,
  subjects: DescribedSubject[],
  occasion: Occasion,
  spent: NonNullable<Trial["spent"]>,
): DenominatedBudget[] {
  const counted = subjects.flatMap((subject) => {
    const exempt = exemptions(policy, subject, occasion);
    return policy
      .budgetsFor(subject, occasion.agent)
      .filter(({ id }) => !exempt.includes(id))
      .map((budget) => ({ budget, subject }));
  });
  const accounts = Map.groupBy(counted, ({ budget: { id, by }, subject }) =>
    JSON.stringify([id, by === "target" || by === "operation" ? subject[by] : null]),
  );
  const exceeded = [...accounts.values()].flatMap((charges) => {
    const budget = charges[0]?.budget;
    if (!budget) return [];
    const { calls = 0, amount = "0" } = Object.hasOwn(spent, budget.id) ? (spent[budget.id] ?? {}) : {};
    const total = charges.reduce<Amount>((sum, { subject }) => {
      const added = multiplyAmount(subject.amount, occasion.count);
      return sum === null || added === null ? null : formatUnits(toUnits(sum) + toUnits(added));
    }, amount);
    const isOver =
      (budget.calls !== undefined && calls + charges.length * occasion.count > budget.calls) ||
      (budget.amount !== undefined && exceeds(total, budget.amount));
    return isOver ? [budget] : [];
  });
  return [...new Set(exceeded)].map((budget) => denominated(policy, budget));
}
