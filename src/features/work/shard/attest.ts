import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import type { Receipt, ReceiptDraft } from "../../../kernel/model/ledger/receipt.ts";
import { DAY, timestamp } from "../../../kernel/model/time.ts";
import type { ShardScope } from "../../../kernel/shard/scope.ts";
import {
  ATTEST_OPERATION,
  type Attestation,
  DOES_NOT_SHOW,
  type Phase,
  phaseResult,
  proseStatement,
  statusAfter,
  type WorkStatus,
} from "../model/attestation.ts";
import { countAbandonment, countResult } from "./records.ts";
import { forgetWorks } from "./submissions.ts";
import { deleteWorks, dueWorkIds, nextDue, saveWork, storedWork, type Work } from "./works.ts";

/** Long enough for calls that wait a day for approval. */
export const SUBMIT_WITHIN = 3 * DAY;
/** After this only the ledger has the attestation. */
const KEEP_FINISHED = 90 * DAY;
const FINISHED: WorkStatus[] = ["verified", "rejected"];
const AT_ONCE = 20;

export function taskTopic(phase: number): string {
  return `work-phase-${phase}`;
}

export function workReceipt(
  { home, clock, ledger }: ShardScope,
  { requester, operation }: { requester: string; operation: `gate.${string}` },
  facts: Partial<ReceiptDraft> & { work_id: string },
): Receipt {
  return ledger.append(gateReceipt({ home, now: clock.now(), requester, operation }, facts));
}

/** Adds a phase's result. The work then waits for the next phase, or ends with its attestation. */
export function addPhase(shard: ShardScope, work: Work, phase: Phase): Work {
  const { id, agent } = work;
  const phases = [...work.phases, phase];
  const status = statusAfter(phases);
  if (status === "open" || status === "pending") {
    shard.waiters.wake(taskTopic(phases.length));
    return saveWork(shard.sql, { ...work, phases }, shard.clock.now());
  }
  const details: Attestation = {
    work_id: id,
    agent,
    status,
    seed_hash: work.seedHash,
    seed_receipt_id: work.seedReceipt.id,
    payload_hash: work.submission?.payloadHash ?? null,
    started_at: timestamp(work.start.at),
    submitted_at: work.submission && work.end && timestamp(work.end.at),
    phases,
    prose: proseStatement(phases),
    does_not_show: DOES_NOT_SHOW,
  };
  const attestation = workReceipt(
    shard,
    { requester: agent, operation: ATTEST_OPERATION },
    { work_id: id, details },
  );
  if (work.submission) countResult(shard, agent, phases);
  else countAbandonment(shard, agent);
  shard.waiters.wake(id);
  return saveWork(shard.sql, { ...work, phases, attestation }, shard.clock.now() + KEEP_FINISHED);
}

/** Rejects the work if it is overdue. Otherwise calls could be hidden for good under a work that is never submitted. */
export function currentWork(shard: ShardScope, id: string): Work | undefined {
  const work = storedWork(shard.sql, id);
  const now = shard.clock.now();
  if (!work || work.phases.length > 0 || now < work.start.at + SUBMIT_WITHIN) return work;
  const reason = `The work was abandoned: it was not submitted within ${SUBMIT_WITHIN / DAY} days.`;
  // Its window closes too, so that it answers for no later call.
  const end = { at: now, position: shard.ledger.head().size, inFlight: [] };
  return addPhase(shard, { ...work, end }, phaseResult(0, reason, timestamp(now)));
}

/** Every alarm runs this, so with nothing due it only reads the next due time, which it returns. */
async function whenDue(
  { sql, clock }: ShardScope,
  statuses: WorkStatus[],
  handle: (ids: string[]) => Promise<unknown>,
): Promise<number | null> {
  const next = nextDue(sql, statuses);
  if (next === null || next > clock.now()) return next;
  await handle(dueWorkIds(sql, statuses, clock.now(), AT_ONCE));
  return nextDue(sql, statuses);
}

export function abandonOverdueWork(shard: ShardScope): Promise<number | null> {
  return whenDue(shard, ["open"], (ids) => shard.commit(() => ids.map((id) => currentWork(shard, id))));
}

export function forgetOldWork(shard: ShardScope): Promise<number | null> {
  return whenDue(shard, FINISHED, async (ids) => {
    // D1 first: a crash between the two is repaired by the next run.
    await forgetWorks(shard.env.DB, ids);
    await shard.commit(() => deleteWorks(shard.sql, ids));
  });
}
