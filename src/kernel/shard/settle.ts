import type { CallNotes } from "../model/ledger/notes.ts";
import { factsOf, type ReceiptFacts } from "../model/ledger/receipt.ts";
import { MINUTE } from "../model/time.ts";
import { type Attempt, attemptIds, oldestAdmission, takeAttempt } from "./attempts.ts";
import { returnBudgets, type SpendKey } from "./budgets.ts";
import { returnCounter } from "./counters.ts";
import { forgetRun } from "./runs.ts";
import type { ShardScope } from "./scope.ts";

export const SETTLE_WITHIN = 2 * MINUTE;

export type Outcome = Pick<ReceiptFacts, "execution_status"> &
  Partial<Pick<ReceiptFacts, "refusal" | "upstream_status" | "upstream_request_id" | "response_hash">>;

export interface Settlement {
  id: string;
  outcome: Outcome;
  /** Derived again from the request that was sent. Null if nothing was. */
  actionHash: string | null;
}

interface OverdueNotes extends CallNotes {
  spends?: SpendKey[];
}

function returnsBudget({ execution_status, upstream_status }: Outcome): boolean {
  return (
    execution_status === "not_executed" ||
    (typeof upstream_status === "number" && upstream_status >= 400 && upstream_status < 500)
  );
}

function close(
  shard: ShardScope,
  { trace, counter, spends, runKey }: Attempt,
  { id, outcome, actionHash }: Settlement,
  notes: OverdueNotes,
): void {
  const neverSent = outcome.execution_status === "not_executed";
  if (returnsBudget(outcome)) returnBudgets(shard.sql, id, spends);
  // Only the Worker that held the admission can say that nothing left, so giving the use back is safe.
  if (neverSent && counter) returnCounter(shard, counter, id);
  if (neverSent && runKey) forgetRun(shard.sql, runKey);
  const granted = trace.receipt.action_hash;
  const receipt = {
    ...trace.receipt,
    ...outcome,
    action_hash: actionHash ?? granted,
    executed_at: neverSent ? null : trace.receipt.executed_at,
  };
  shard.ledger.append(receipt, { action: trace.actionText, notes, matched: actionHash === granted });
  shard.waiters.wake(id);
}

/** An outcome that comes after the attempt was given up on is a further receipt, never an edit. */
function supersede({ ledger, sql }: ShardScope, { id, outcome, actionHash }: Settlement): void {
  const lateId = `${id}_late`;
  const row = ledger.find(id);
  const { overdue, spends = [], ...notes }: OverdueNotes = JSON.parse(row?.notes ?? "{}");
  if (!row || !overdue || ledger.find(lateId)) return;
  if (returnsBudget(outcome)) returnBudgets(sql, id, spends);
  const earlier = factsOf(JSON.parse(row.receipt));
  const receipt = {
    ...earlier,
    refusal: null,
    ...outcome,
    id: lateId,
    supersedes: id,
    action_hash: actionHash ?? earlier.action_hash,
  };
  ledger.append(receipt, { action: row.action, notes, matched: actionHash === earlier.action_hash });
}

/** Needs no lease: an outcome must be recorded even when Control is out of reach. Repeating it is harmless. */
export function settleAttempt(shard: ShardScope, settlement: Settlement): Promise<void> {
  const work = (): void => {
    const attempt = takeAttempt(shard.sql, settlement.id);
    if (attempt) close(shard, attempt, settlement, attempt.trace.notes);
    else supersede(shard, settlement);
  };
  return shard.commit(work, { patient: true });
}

export function settleOverdue(shard: ShardScope): Promise<number | null> {
  const { sql, clock } = shard;
  return shard.commit(() => {
    for (const id of attemptIds(sql, clock.now() - SETTLE_WITHIN)) {
      const attempt = takeAttempt(sql, id);
      const outcome: Outcome = { execution_status: "unknown", refusal: "outcome_unknown" };
      if (attempt)
        close(
          shard,
          attempt,
          { id, outcome, actionHash: null },
          { ...attempt.trace.notes, overdue: true, spends: attempt.spends },
        );
    }
    const oldest = oldestAdmission(sql);
    return oldest === null ? null : oldest + SETTLE_WITHIN;
  });
}
