import { type Amount, formatUnits, toUnits } from "../../../kernel/model/action/amount.ts";
import { type Denomination, formatMoney } from "../../../kernel/model/money.ts";

interface Priced extends Denomination {
  amount?: Amount;
}

/** Null for an operation that has no amount. Without a currency, the unit is the upstream's own. */
export function describeAmount({ amount, ...denomination }: Priced): string | null {
  if (amount === null) return "Unlimited (none given)";
  return amount === undefined || (amount === "0" && !denomination.currency)
    ? null
    : formatMoney(amount, denomination);
}

/** One sum for each currency, such as "$180.00 + ¥9,000". Plain numbers add up only within an operation. */
export function describeTotal(subjects: (Priced & { operation: string })[]): string | null {
  const priced = subjects.filter((subject) => describeAmount(subject) !== null);
  const units = Map.groupBy(priced, ({ amount, currency, decimals, operation }) =>
    amount === null ? null : `${currency ?? operation} ${decimals}`,
  );
  const sums = [...units].map(([unit, same]) => {
    const sum = same.reduce((total, { amount }) => total + toUnits(amount ?? "0"), 0n);
    return describeAmount({ ...same[0], amount: unit === null ? null : formatUnits(sum) });
  });
  return sums.join(" + ") || null;
}

/** As a person would type it, without the currency's sign. */
export function typedAmount(amount: string, denomination: Denomination): string {
  return /\d[\d,.]*/.exec(formatMoney(amount, denomination))?.[0] ?? amount;
}
