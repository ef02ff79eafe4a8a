import { type AccountUsage, budgetUsage } from "../kernel/budgets/usage.ts";
import type { CallerContext } from "../kernel/context.ts";
import { exceeds, formatUnits, toUnits } from "../kernel/model/action/amount.ts";
import type { Denomination } from "../kernel/model/money.ts";
import { denominated } from "../kernel/model/policy/budget-currency.ts";
import type { Budget } from "../kernel/model/policy/schema/rules.ts";

/** Each is null where the budget does not limit it. */
export interface BudgetQuantity {
  calls: number | null;
  amount: string | null;
}

export interface BudgetAccount extends AccountUsage {
  /** Never negative, though approvers can let a call go over a budget. */
  left: BudgetQuantity;
  share: number;
}

export interface MeasuredBudget {
  budget: Budget;
  denomination: Denomination;
  /** The fullest first. */
  accounts: BudgetAccount[];
}

/** Of whichever limit is nearer. It is over 1 once approvers have let a call go over. */
export function shareOfBudget({ calls, amount }: Budget, usage: AccountUsage): number {
  const share = (used: number | string, limit?: number | string): number =>
    limit === undefined ? 0 : Number(limit) === 0 ? 1 : Number(used) / Number(limit);
  return Math.max(share(usage.calls, calls), share(usage.amount, amount));
}

function leftOf({ calls, amount }: Budget, usage: AccountUsage): BudgetQuantity {
  const rest = (limit: string): string =>
    exceeds(usage.amount, limit) ? "0" : formatUnits(toUnits(limit) - toUnits(usage.amount));
  return {
    calls: calls === undefined ? null : Math.max(0, calls - usage.calls),
    amount: amount === undefined ? null : rest(amount),
  };
}

/** What is used and left of each budget that the caller may see, for the API and the console alike. */
export async function measuredBudgets(context: CallerContext, agent?: string): Promise<MeasuredBudget[]> {
  return (await budgetUsage(context, agent)).map(({ budget, accounts }) => ({
    budget,
    denomination: denominated(context.snapshot.policy, budget),
    accounts: accounts
      .map((usage) => ({ ...usage, left: leftOf(budget, usage), share: shareOfBudget(budget, usage) }))
      .sort((a, b) => b.share - a.share),
  }));
}
