import type { Principal } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { SECOND, timestamp } from "../../../kernel/model/time.ts";
import type { ReceiptRef } from "../../../kernel/shard/approvals.ts";
import { countedWait, type Wait } from "../../../kernel/shard/connections.ts";
import type { LeasedShard, ShardScope } from "../../../kernel/shard/scope.ts";
import { phaseResult, statusAfter } from "../model/attestation.ts";
import type { Task } from "../model/evidence.ts";
import { type Checker, separationProblem, undeclaredProblem } from "../model/separation.ts";
import { failureOf, isSignedBy, type VerifierPhase, type WorkVerdict } from "../model/verdict.ts";
import { addPhase, taskTopic, workReceipt } from "./attest.ts";
import { NO_SUCH_WORK } from "./submit.ts";
import { hasOffer, leaseTask, offers, storedWork, type Work } from "./works.ts";

/** A task that was taken is offered to no other verifier for this long. It is advisory: the first verdict counts. */
const TASK_LEASE = 30 * SECOND;

export function checkerOf({ id, public_key, dimensions = {} }: Principal): Checker | Refusal {
  if (!public_key) return refuse("forbidden", `"${id}" has no public_key, so it cannot sign a verdict.`);
  const checker = { id, public_key, dimensions };
  const unfit = undeclaredProblem(checker);
  return unfit ? refuse("forbidden", unfit) : checker;
}

export interface TaskRequest {
  verifier: Checker;
  phase: VerifierPhase;
}

/** Why a verifier may not do a phase of this work now. */
function obstacle({ attempts }: ShardScope, work: Work, { verifier, phase }: TaskRequest): Refusal | null {
  const first = phase === 2 ? work.phases[1]?.verifier : null;
  const problem = separationProblem(verifier, work.agent, first ?? undefined);
  if (problem) return refuse("forbidden", problem);
  if (statusAfter(work.phases) !== "pending" || work.phases.length !== phase)
    return refuse("conflict", `This work is not waiting for phase ${phase}.`);
  return phase === 2 && work.end?.inFlight.some((id) => attempts.has(id))
    ? refuse("conflict", "A call that this work covers is still in flight.")
    : null;
}

function taskOf({ id, agent, seedReceipt, submission }: Work, phase: VerifierPhase): Task {
  if (phase === 1) return { work_id: id, phase };
  const recycled = submission?.recycled ?? { count: 0, first: [] };
  return { work_id: id, phase, agent, seed_receipt: seedReceipt, recycled };
}

export function takeWorkTask(shard: LeasedShard, request: TaskRequest): Task | null {
  const { sql, now, snapshot } = shard;
  const { verifier, phase } = request;
  for (const offer of offers(sql, phase)) {
    // Checked against the snapshot first, so that a long queue which this verifier may not touch costs little.
    const first = snapshot.principals.get(offer.firstVerifier ?? "");
    const firstChecker = first && checkerOf(first);
    if (isRefusal(firstChecker) || separationProblem(verifier, offer.agent, firstChecker)) continue;
    // A verifier that has restarted need not wait for its own lease to end.
    if (offer.dueAt > now && offer.takenBy !== verifier.id) continue;
    const work = storedWork(sql, offer.id);
    if (!work || obstacle(shard, work, request)) continue;
    leaseTask(sql, work.id, verifier.id, now + TASK_LEASE);
    return taskOf(work, phase);
  }
  return null;
}

/** Whether any work waits for the phase, and the shard's time. It needs no lease, so an idle verifier keeps none alive. */
export function pollWorkTasks(
  { sql, clock }: ShardScope,
  phase: VerifierPhase,
): { found: boolean; now: number } {
  return { found: hasOffer(sql, phase, 0, Number.MAX_SAFE_INTEGER), now: clock.now() };
}

/** Waits for a task that is due at `since` or later. */
export function awaitWorkTask(
  shard: ShardScope,
  { phase, since, ...wait }: Wait & { phase: VerifierPhase; since: number },
): Promise<boolean | Refusal> {
  const { sql, clock, waiters } = shard;
  return countedWait(shard, wait, () =>
    waiters.until(taskTopic(phase), wait.milliseconds, () => hasOffer(sql, phase, since, clock.now())),
  );
}

/** The work, for a verifier that may do the phase which it waits for. */
export function workForVerifier(
  shard: LeasedShard,
  { id, verifier, phase }: { id: string; verifier: Checker; phase?: VerifierPhase },
): Work | Refusal {
  const work = storedWork(shard.sql, id);
  if (!work) return NO_SUCH_WORK;
  return obstacle(shard, work, { verifier, phase: phase ?? (work.phases.length === 2 ? 2 : 1) }) ?? work;
}

/** Gives the receipt's id; null for a verdict that has been recorded before. */
export function giveWorkVerdict(
  shard: LeasedShard,
  { id, verifier, verdict }: { id: string; verifier: Checker; verdict: WorkVerdict },
): ReceiptRef | Refusal {
  const work = storedWork(shard.sql, id);
  if (!work) return NO_SUCH_WORK;
  const { phase } = verdict;
  if (verdict.work_id !== id || verdict.verifier !== verifier.id)
    return refuse("bad_request", "The verdict names another work or another verifier.");
  if (!isSignedBy(verdict, verifier.public_key))
    return refuse("forbidden", `The verdict is not signed with the key of "${verifier.id}".`);
  if (work.phases[phase]?.verdict?.signature === verdict.signature) return { receiptId: null };
  const barred = obstacle(shard, work, { verifier, phase });
  if (barred) return barred;
  const receipt = workReceipt(
    shard,
    { requester: verifier.id, operation: "gate.work.verdict" },
    { work_id: id, details: { agent: work.agent, phase, signature: verdict.signature } },
  );
  const reason = failureOf(verdict, work.submission?.payloadHash ?? null);
  addPhase(shard, work, phaseResult(phase, reason, timestamp(shard.now), { verifier, verdict }));
  return { receiptId: receipt.id };
}
