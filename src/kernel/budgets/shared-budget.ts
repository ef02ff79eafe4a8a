import type { BudgetMark } from "../model/ledger/notes.ts";
import { MINUTE } from "../model/time.ts";
import { AlarmJobs } from "../runtime/alarm-jobs.ts";
import type { Askable } from "../runtime/env.ts";
import type { Host } from "../runtime/host.ts";
import { metaSchema } from "../runtime/meta.ts";
import { migrate } from "../runtime/sql.ts";
import {
  accountTotals,
  budgetsSchema,
  type Charge,
  marksOf,
  pruneBudgets,
  returnBudgets,
  type SpendKey,
  spendBudgets,
  weighCharges,
} from "../shard/budgets.ts";

const PRUNE_EVERY = 60 * MINUTE;

export const sharedBudgetOperations = {
  /** Without an attempt it only says whether they would go over. What a BLOCK would refuse is not reserved. */
  reserve(
    { sql, clock }: Host,
    { attempt, charges }: { attempt: string | null; charges: Charge[] },
  ): { exceeded: boolean; marks: BudgetMark[]; spends: SpendKey[] } {
    const now = clock.now();
    const weighed = weighCharges(sql, now, charges);
    const exceeded = weighed.some((charge) => charge.exceeded);
    const isRefused = exceeded && charges[0]?.budget.on_exceed === "BLOCK";
    return {
      exceeded,
      marks: marksOf(weighed),
      spends: attempt === null || isRefused ? [] : spendBudgets({ sql, now }, attempt, charges),
    };
  },
  /** Idempotent. */
  giveBack: (
    { sql }: Host,
    { attempt, spends, wasSent }: { attempt: string; spends: SpendKey[]; wasSent: boolean },
  ) => returnBudgets(sql, attempt, spends, wasSent),
  accounts: ({ sql, clock }: Host, { limit }: { limit: number }) =>
    accountTotals(sql, clock.now(), { limit }),
};

/** The one home of a shared budget's accounts, on any host. */
export function startSharedBudget(host: Host): Askable & { alarm(): Promise<void> } {
  const { sql, clock } = host;
  migrate(sql, [metaSchema, budgetsSchema]);
  const operations = new Map<string, (host: Host, input: never) => unknown>(
    Object.entries(sharedBudgetOperations),
  );
  const jobs = new AlarmJobs(host, {
    async prune() {
      await pruneBudgets({ sql, clock, commit: async (work) => sql.transaction(work) });
      return sql.all("SELECT 1 FROM budget_totals LIMIT 1").length > 0 ? clock.now() + PRUNE_EVERY : null;
    },
  });
  let isPruning = false;
  return {
    async ask(name, input) {
      const operation = operations.get(name);
      if (!operation) throw new Error(`A shared budget has no operation "${name}".`);
      if (!isPruning) jobs.soon();
      isPruning = true;
      return sql.transaction(() => operation(host, input as never));
    },
    alarm: () => jobs.run(null),
  };
}
