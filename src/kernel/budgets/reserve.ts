import type { CallerContext } from "../context.ts";
import { firstName } from "../control/former-names.ts";
import type { BudgetMark } from "../model/ledger/notes.ts";
import { logFault } from "../runtime/log.ts";
import { withBackOff } from "../runtime/stubs.ts";
import { type Charged, plannedCharges } from "./charges.ts";
import type { sharedBudgetOperations } from "./shared-budget.ts";

type Operations = typeof sharedBudgetOperations;

export function askBudget<Name extends keyof Operations>(
  { stubs, snapshot }: CallerContext,
  id: string,
  name: Name,
  input: Parameters<Operations[Name]>[1],
): Promise<ReturnType<Operations[Name]>> {
  return stubs.budget(firstName(snapshot, "budgets", id)).ask(name, input) as Promise<
    ReturnType<Operations[Name]>
  >;
}

/** What a call has taken from shared budgets before its admission. A crash leaves it taken, so nothing is undercounted. */
export interface Reservation {
  /** The ids of those that it goes over. */
  exceeded: string[];
  marks: BudgetMark[];
  /** A request that `wasSent` stays counted as a call. It never throws. */
  giveBack(wasSent: boolean): Promise<void>;
}

/** Null when no shared budget counts the call. Without an attempt it only looks. */
export async function reserveShared(
  context: CallerContext,
  call: Charged,
  count: number,
  attempt: string | null,
): Promise<Reservation | null> {
  const { snapshot, clock } = context;
  if (!snapshot.policy.settings.budgets.some(({ shared }) => shared)) return null;
  const byBudget = Map.groupBy(
    plannedCharges(snapshot, call, count).filter(({ budget }) => budget.shared),
    ({ budget }) => budget.id,
  );
  if (byBudget.size === 0) return null;
  const asked = await Promise.allSettled(
    [...byBudget].map(async ([id, charges]) => ({
      id,
      ...(await askBudget(context, id, "reserve", { attempt, charges })),
    })),
  );
  const answers = asked.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  const giveBack = async (wasSent: boolean): Promise<void> => {
    const giving = answers.map(
      ({ id, spends }) =>
        attempt !== null &&
        spends.length > 0 &&
        withBackOff(clock, [50, 500], () =>
          askBudget(context, id, "giveBack", { attempt, spends, wasSent }),
        ).catch((error) => logFault("budget", error)),
    );
    await Promise.all(giving);
  };
  const failure = asked.find((answer) => answer.status === "rejected");
  if (!failure)
    return {
      exceeded: answers.flatMap(({ id, exceeded }) => (exceeded ? id : [])),
      marks: answers.flatMap(({ marks }) => marks),
      giveBack,
    };
  await giveBack(false);
  throw failure.reason;
}
