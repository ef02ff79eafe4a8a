import type { CallerContext } from "./context.ts";
import { meter } from "./model/policy/cel/functions.ts";
import { type Refusal, refuse } from "./model/refusal.ts";
/** In steps of a condition, which take about a microsecond each: a second's worth at once, then a tenth of a core. */
export const WORK_RATE = { burst: 1_000_000, perSecond: 100_000 };

/** An ordinary call's conditions take a few steps, and are not worth counting. */
const UNCOUNTED_STEPS = 100;

export function workRefusal({ work, caller, clock }: CallerContext): Refusal | null {
  if (work.left(caller.id, clock.now()) > 0) return null;
  const detail = `This agent's calls have used up its share of ${WORK_RATE.perSecond} steps of conditions a second. Send fewer or smaller requests.`;
  return refuse("rate_limited", detail);
}

/** Charges the caller for the conditions that synchronous work evaluates. */
export function metered<Result>({ work, caller, clock }: CallerContext, evaluate: () => Result): Result {
  const before = meter.total;
  const result = evaluate();
  const steps = meter.total - before;
  if (steps > UNCOUNTED_STEPS) work.charge(caller.id, clock.now(), steps);
  return result;
}
