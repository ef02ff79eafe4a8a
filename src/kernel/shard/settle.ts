import type { CallSpan } from "../model/ledger/notes.ts";
import type { ReceiptDraft, ReceiptFacts } from "../model/ledger/receipt.ts";
import { type CallOutcome, describeOutcome, outcomeOfReceipt } from "../model/outcome.ts";
import { MINUTE, SECOND } from "../model/time.ts";
import { logFault } from "../runtime/log.ts";
import { saveAction, storedAction } from "./actions.ts";
import { type Attempt, keepOverdue, silentAttempts, takeOverdue } from "./attempts.ts";
import { returnBudgets } from "./budgets.ts";
import { returnCounter } from "./counters.ts";
import { closeWriter, type Lessons } from "./memory.ts";
import type { DraftEntry } from "./refusals.ts";
import { goesToBucket, placeReply, type SealedReply, saveReply } from "./replies.ts";
import { findRun, isKeyless, type Run, saveRun, whatBecameOf } from "./runs.ts";
import type { ShardScope } from "./scope.ts";
import { fullness, REFUSE_FROM } from "./storage.ts";

export const SETTLE_WITHIN = 2 * MINUTE;
/** A Worker tries for this long to deliver a settlement. */
const TASK_STARTS_WITHIN = 25 * SECOND;

export type Outcome = Pick<ReceiptFacts, "execution_status"> &
  Partial<Pick<ReceiptFacts, "refusal" | "upstream_status" | "upstream_request_id" | "response_hash">>;

export interface Settlement {
  id: string;
  outcome: Outcome;
  /** Derived again from the request that was sent. Null if nothing was. */
  actionHash: string | null;
  /** From a Worker that never heard the admission's answer. Its receipt closes the door on a delayed admission. */
  unsent?: DraftEntry;
  /** The upstream turned the request away without reading it, so its use comes back. */
  unread?: boolean;
  reply?: SealedReply;
  /** What it adds to memory, if that has not been added already. */
  lessons?: Lessons;
  /** The reply only started a task, so the attempt stays open. */
  startsTask?: boolean;
  /** The outcome is that of the task which the attempt started. */
  endsTask?: true;
  times?: Pick<CallSpan, "sentAt" | "endedAt">;
}

/** Gives back what an attempt that did nothing has spent, and says whether its use came back. */
function giveBack(
  shard: ShardScope,
  { trace, counter, spends }: Attempt,
  { id, outcome, unread }: Settlement,
): boolean {
  const wasSent = outcome.execution_status !== "not_executed";
  const status = outcome.upstream_status ?? 0;
  if (!wasSent || (status >= 400 && status < 500)) returnBudgets(shard.sql, id, spends, wasSent);
  // Only the Worker that held the admission can say that nothing left, so giving the use back is safe.
  if (wasSent && !unread) return false;
  return !counter || returnCounter(shard, counter, trace.receipt, wasSent);
}

/** Keeps the outcome where a retry and the action's record find it. A success is never replaced by less. */
function remember(
  shard: ShardScope,
  run: Run | undefined,
  actionId: string | null | undefined,
  outcome: CallOutcome,
  returned: boolean,
): void {
  const next = run && run.outcome.execution_status !== "succeeded" && { ...run, outcome, returned };
  if (next) saveRun(shard.sql, next);
  const action = actionId && storedAction(shard.sql, actionId);
  const known = next ? whatBecameOf(next) : outcome;
  if (action && (!run || next) && known.execution_status !== "not_executed")
    saveAction(shard, { ...action, outcome: outcome.execution_status === "not_executed" ? known : outcome });
}

function close(
  shard: ShardScope,
  attempt: Attempt,
  settlement: Settlement,
  superseding: Partial<ReceiptDraft> = {},
): void {
  const { trace, runKey, resends } = attempt;
  const { id, reply } = settlement;
  const actionHash = settlement.actionHash ?? attempt.task?.actionHash ?? null;
  // A refusal of a resend, a 429 too, says nothing of what became of the first attempt.
  const outcome: Outcome =
    resends && settlement.outcome.execution_status === "failed"
      ? { ...settlement.outcome, execution_status: "unknown" }
      : settlement.outcome;
  const succeeded = outcome.execution_status === "succeeded";
  const granted = trace.receipt.action_hash;
  const receipt = {
    ...trace.receipt,
    ...attempt.task?.outcome,
    ...outcome,
    ...(resends && succeeded && { supersedes: resends }),
    ...superseding,
    action_hash: actionHash ?? granted,
    executed_at: outcome.execution_status === "not_executed" ? null : trace.receipt.executed_at,
  };
  const { span } = trace.notes;
  shard.ledger.append(receipt, {
    action: trace.actionText,
    notes: span ? { ...trace.notes, span: { ...span, ...settlement.times } } : trace.notes,
    matched: actionHash === granted,
  });

  const found = runKey ? findRun(shard, runKey) : undefined;
  // Without a key, an equal call under another action is no retry of this one, but takes its row.
  const run = found && isKeyless(found) && found.actionId !== (receipt.action_id ?? null) ? undefined : found;
  // A late outcome may find that the request has been sent again since, on the strength of what this one spent.
  const isLatest = !run || run.outcome.receipt_id === id;
  const returned = isLatest && !resends && giveBack(shard, attempt, settlement);
  if (isLatest || succeeded)
    remember(shard, run, trace.receipt.action_id, outcomeOfReceipt(receipt), returned);
  if (attempt.mayRemember)
    closeWriter(
      shard,
      id,
      describeOutcome(outcomeOfReceipt(receipt)).ran === false
        ? "nothing"
        : (succeeded && settlement.lessons) || {},
    );
  const isErased = receipt.action_id && storedAction(shard.sql, receipt.action_id)?.erased;
  if (reply && !returned && !isErased) saveReply(shard, trace.receipt, reply);
  shard.waiters.wake(id);
}

/** Closes an attempt whose Worker has gone silent as `unknown`. */
export function giveUpOn(shard: ShardScope, id: string): void {
  const attempt = shard.attempts.take(id);
  if (!attempt) return;
  close(shard, attempt, {
    id,
    outcome: { execution_status: "unknown", refusal: "outcome_unknown" },
    actionHash: null,
  });
  keepOverdue(shard.sql, attempt, shard.clock.now());
}

/** An outcome that comes after the attempt was given up on is a further receipt, never an edit. */
function supersede(shard: ShardScope, attempt: Attempt, settlement: Settlement): void {
  const { id } = settlement;
  const row = shard.ledger.find(id);
  const trace = { ...attempt.trace, actionText: row?.action ?? null, notes: JSON.parse(row?.notes ?? "{}") };
  close(shard, { ...attempt, trace }, settlement, { id: `${id}_late`, supersedes: id });
}

/** A call that has become a task gets its receipt when a poll shows how the task ended. */
function keepOpen(
  shard: ShardScope,
  attempt: Attempt,
  { id, outcome, actionHash, reply, startsTask }: Settlement,
): void {
  if (!startsTask) return;
  shard.attempts.put({ ...attempt, task: { outcome, actionHash } }, shard.clock.now());
  if (reply) saveReply(shard, attempt.trace.receipt, reply);
  shard.waiters.wake(id);
}

/** Idempotent. It needs no lease: an outcome must be recorded even when Control is out of reach. */
export async function settleAttempt(shard: ShardScope, given: Settlement): Promise<void> {
  // A task's end can overtake the settlement that tells of its start.
  if (given.endsTask)
    await shard.waiters.until(given.id, TASK_STARTS_WITHIN, () => {
      const attempt = shard.attempts.find(given.id);
      return !attempt || attempt.task !== undefined;
    });
  // Otherwise it is queued at once, ahead of the request that carried it.
  const settlement =
    given.reply && goesToBucket(shard, given.reply)
      ? { ...given, reply: await placeReply(shard, given.id, given.reply) }
      : given;
  const { sql, ledger, attempts } = shard;
  const { id, unsent, outcome } = settlement;
  const work = (): void => {
    const open = (settlement.startsTask || settlement.endsTask) && attempts.find(id);
    if (open && (settlement.startsTask || !open.task)) {
      keepOpen(shard, open, settlement);
      return;
    }
    const attempt = attempts.take(id);
    const overdue = attempt ? undefined : takeOverdue(sql, id);
    if (attempt) close(shard, attempt, settlement);
    else if (overdue && settlement.startsTask)
      keepOverdue(
        sql,
        { ...overdue, task: { outcome, actionHash: settlement.actionHash } },
        shard.clock.now(),
      );
    else if (overdue) supersede(shard, overdue, settlement);
    else if (unsent && ledger.isOpen && fullness(shard) < REFUSE_FROM && !ledger.find(id))
      ledger.append({ ...unsent.receipt, ...outcome }, { action: unsent.actionText, notes: unsent.notes });
  };
  return shard.commit(work);
}

/** A shard with a live lease is one that a kill asks for its calls in flight. */
export function heartbeat(shard: ShardScope, { id }: { id: string }): Promise<void> {
  shard.lease.keepLive().catch((error) => logFault("lease", error));
  return shard.commit(() => {
    const attempt = shard.attempts.find(id);
    if (attempt) shard.attempts.put(attempt, shard.clock.now());
  });
}

export function settleOverdue(shard: ShardScope): Promise<number | null> {
  const { attempts, clock } = shard;
  return shard.commit(() => {
    for (const id of silentAttempts(shard, clock.now() - SETTLE_WITHIN)) giveUpOn(shard, id);
    const [oldest] = attempts.list();
    return oldest ? oldest.heardAt + SETTLE_WITHIN : null;
  });
}
