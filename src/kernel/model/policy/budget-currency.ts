import type { Denomination } from "../money.ts";
import { matchesAny } from "./pattern.ts";
import type { Policy } from "./policy.ts";
import type { Budget } from "./schema/rules.ts";

export type DenominatedBudget = Budget & Denomination;

function codeIn(literal = ""): string | undefined {
  return /^\s*["']([A-Za-z]{3})["']\s*$/.exec(literal)?.[1]?.toUpperCase();
}

/** The currency that a condition demands, as its first or last term. */
function demandedCurrency(when = ""): string | undefined {
  if (/\|\||\?/.test(when)) return undefined;
  const terms = when.split("&&");
  return [terms[0], terms.at(-1)]
    .map((term = "") => codeIn(/^\s*currency\s*==(.*)$/s.exec(term)?.[1]))
    .find(Boolean);
}

/** A budget adds up plain numbers. They are money only if all that it can count is in one unit. */
export function denominated(policy: Policy, budget: Budget): DenominatedBudget {
  const demanded = demandedCurrency(budget.when);
  const [first = {}, ...others] = policy.operations
    .filter(
      ({ name, type, amount }) =>
        amount && matchesAny(budget.operations, name) && (budget.types?.includes(type) ?? true),
    )
    .map(({ name, currency: expression }): Denomination => {
      const currency = demanded ?? codeIn(expression?.source);
      const upstream = policy.upstreams.get(name.slice(0, name.indexOf(".")));
      return currency ? { currency, decimals: upstream?.settings.decimals[currency] } : {};
    });
  const isOne = others.every(
    ({ currency, decimals }) => currency === first.currency && decimals === first.decimals,
  );
  return isOne ? { ...budget, ...first } : budget;
}
