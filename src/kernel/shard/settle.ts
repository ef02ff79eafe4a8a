import type { ReceiptDraft, ReceiptFacts } from "../model/ledger/receipt.ts";
import { MINUTE } from "../model/time.ts";
import { logFault } from "../runtime/log.ts";
import {
  type Attempt,
  attemptIds,
  extendAttempt,
  keepOverdue,
  oldestAdmission,
  takeAttempt,
  takeOverdue,
} from "./attempts.ts";
import { returnBudgets } from "./budgets.ts";
import { returnCounter } from "./counters.ts";
import type { DraftEntry } from "./refusals.ts";
import { forgetRun } from "./runs.ts";
import type { ShardScope } from "./scope.ts";
import { fullness, REFUSE_FROM } from "./storage.ts";

export const SETTLE_WITHIN = 2 * MINUTE;

export type Outcome = Pick<ReceiptFacts, "execution_status"> &
  Partial<Pick<ReceiptFacts, "refusal" | "upstream_status" | "upstream_request_id" | "response_hash">>;

export interface Settlement {
  id: string;
  outcome: Outcome;
  /** Derived again from the request that was sent. Null if nothing was. */
  actionHash: string | null;
  /** From a Worker that never heard the admission's answer. Its receipt closes the door on a delayed admission. */
  unsent?: DraftEntry;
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
  superseding: Partial<ReceiptDraft> = {},
): void {
  const neverSent = outcome.execution_status === "not_executed";
  if (returnsBudget(outcome)) returnBudgets(shard.sql, id, spends);
  // Only the Worker that held the admission can say that nothing left, so giving the use back is safe.
  if (neverSent && counter) returnCounter(shard, counter, trace.receipt);
  if (neverSent && runKey) forgetRun(shard.sql, runKey);
  const granted = trace.receipt.action_hash;
  const receipt = {
    ...trace.receipt,
    ...outcome,
    ...superseding,
    action_hash: actionHash ?? granted,
    executed_at: neverSent ? null : trace.receipt.executed_at,
  };
  shard.ledger.append(receipt, {
    action: trace.actionText,
    notes: trace.notes,
    matched: actionHash === granted,
  });
  shard.waiters.wake(id);
}

/** An outcome that comes after the attempt was given up on is a further receipt, never an edit. */
function supersede(shard: ShardScope, attempt: Attempt, settlement: Settlement): void {
  const { id } = settlement;
  const row = shard.ledger.find(id);
  const trace = { ...attempt.trace, actionText: row?.action ?? null, notes: JSON.parse(row?.notes ?? "{}") };
  close(shard, { ...attempt, trace }, settlement, { id: `${id}_late`, supersedes: id });
}

/** Idempotent. It needs no lease: an outcome must be recorded even when Control is out of reach. */
export function settleAttempt(shard: ShardScope, settlement: Settlement): Promise<void> {
  const { sql, ledger } = shard;
  const { id, unsent, outcome } = settlement;
  const work = (): void => {
    const attempt = takeAttempt(sql, id);
    const overdue = attempt ? undefined : takeOverdue(sql, id);
    if (attempt) close(shard, attempt, settlement);
    else if (overdue) supersede(shard, overdue, settlement);
    else if (unsent && ledger.isOpen && fullness(shard) < REFUSE_FROM && !ledger.find(id))
      ledger.append({ ...unsent.receipt, ...outcome }, { action: unsent.actionText, notes: unsent.notes });
  };
  return shard.commit(work, { patient: true });
}

/** A shard with a live lease is one that a kill asks for its calls in flight. */
export function heartbeat(shard: ShardScope, { id }: { id: string }): Promise<void> {
  shard.lease.keepLive().catch((error) => logFault("lease", error));
  return shard.commit(() => extendAttempt(shard.sql, id, shard.clock.now()), { patient: true });
}

export function settleOverdue(shard: ShardScope): Promise<number | null> {
  const { sql, clock } = shard;
  return shard.commit(() => {
    for (const id of attemptIds(sql, clock.now() - SETTLE_WITHIN)) {
      const attempt = takeAttempt(sql, id);
      const outcome: Outcome = { execution_status: "unknown", refusal: "outcome_unknown" };
      if (!attempt) continue;
      close(shard, attempt, { id, outcome, actionHash: null });
      keepOverdue(sql, attempt, clock.now());
    }
    const oldest = oldestAdmission(sql);
    return oldest === null ? null : oldest + SETTLE_WITHIN;
  });
}
