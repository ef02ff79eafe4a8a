import { type Denomination, formatMoney } from "../money.ts";
import type { StandingLimits } from "../policy/decide.ts";
import { type Refusal, refuse } from "../refusal.ts";
import { formatDuration } from "../time.ts";
import { exceeds } from "./amount.ts";

/** The narrowest of several limits, part by part. */
export function narrowest(limits: StandingLimits[]): StandingLimits {
  return limits.reduce((a, b) => ({
    calls: Math.min(a.calls, b.calls),
    for: Math.min(a.for, b.for),
    amount: b.amount !== undefined && exceeds(a.amount ?? null, b.amount) ? b.amount : a.amount,
  }));
}

/** What an approver asked for, if the rules permit it. An amount that is left out is the rules' own. */
export function permittedLimits(
  asked: StandingLimits,
  permitted: StandingLimits[] | null,
  denomination: Denomination = {},
): StandingLimits | Refusal {
  if (!permitted) return refuse("forbidden", "The rules for this action permit no standing grant.");
  const most = narrowest(permitted);
  const overAmount =
    asked.amount !== undefined && most.amount !== undefined && exceeds(asked.amount, most.amount);
  if (asked.calls <= most.calls && asked.for <= most.for && !overAmount) return narrowest([asked, most]);
  const total = most.amount === undefined ? "" : `, a total of ${formatMoney(most.amount, denomination)}`;
  return refuse(
    "forbidden",
    `The rules permit at most ${most.calls} calls${total} and ${formatDuration(most.for)}.`,
  );
}
