import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { logRefusal } from "../../../kernel/shard/refusals.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import { phaseResult, START_OPERATION, statusAfter } from "../model/attestation.ts";
import { addPhase, currentWork, SUBMIT_WITHIN, workReceipt } from "./attest.ts";
import { countSubmission } from "./records.ts";
import { countUnfinished, ledgerMarkOf, saveWork, type Work, workOfSeed } from "./works.ts";

const MAX_UNFINISHED = 100;
const SUBMIT_OPERATION = "gate.work.submit";

export const NO_SUCH_WORK = refuse("not_found", "There is no such work.");

export function openWork(
  shard: LeasedShard,
  facts: Pick<Work, "id" | "agent" | "session" | "seedHash">,
): Work | Refusal {
  const { id, agent, seedHash } = facts;
  if (countUnfinished(shard.sql, agent) >= MAX_UNFINISHED) {
    const detail = `This agent has ${MAX_UNFINISHED} works that are open or pending. Submit some, or run the verifiers.`;
    return refuse("rate_limited", detail);
  }
  const seedReceipt = workReceipt(
    shard,
    { requester: agent, operation: START_OPERATION },
    { work_id: id, details: { seed_hash: seedHash } },
  );
  const start = ledgerMarkOf(shard, agent);
  const work = { ...facts, seedReceipt, start, end: null, submission: null, phases: [], attestation: null };
  return saveWork(shard.sql, work, start.at + SUBMIT_WITHIN);
}

export interface Submission {
  workId: string;
  agent: string;
  facts: NonNullable<Work["submission"]>;
  /** What the Worker found wrong with its form or its hash. */
  problem: string | null;
  seedHash: string | null;
}

export interface Submitted {
  work: Work;
  receiptId: string | null;
  /** Set when the work had ended or been submitted before. That stands, and this submission is rejected. */
  lateness: string | null;
}

function seedProblem({ sql }: LeasedShard, work: Work, seedHash: string | null): string | null {
  if (seedHash === work.seedHash) return null;
  const other = seedHash === null ? undefined : workOfSeed(sql, seedHash);
  if (other?.agent !== work.agent) return "The continuity_seed was not issued to this agent.";
  return other.submission
    ? `The continuity_seed has been used already, by ${other.id}.`
    : `The continuity_seed was issued for another work, ${other.id}.`;
}

function submittedAgain(shard: LeasedShard, work: Work, { facts }: Submission): Submitted | Refusal {
  const { submission, agent, phases } = work;
  const isRetry =
    submission?.payloadHash === facts.payloadHash &&
    facts.idempotencyKey !== null &&
    submission.idempotencyKey === facts.idempotencyKey;
  if (isRetry) return { work, receiptId: null, lateness: null };
  const lateness = submission
    ? `The continuity_seed has been used already. The earlier submission stands, and is ${statusAfter(phases)}.`
    : (phases[0]?.reason ?? "");
  const event = {
    home: shard.home,
    now: shard.now,
    requester: agent,
    operation: SUBMIT_OPERATION,
  } as const;
  const receipt = gateReceipt(event, {
    work_id: work.id,
    execution_status: "not_executed",
    executed_at: null,
  });
  const recorded = logRefusal(shard, { receipt, actionText: null, notes: {} }, refuse("conflict", lateness));
  return recorded.refused === "conflict" ? { work, receiptId: receipt.id, lateness } : recorded;
}

/** Finishes phase 0, and spends the seed whatever the result. */
export function saveSubmission(shard: LeasedShard, submission: Submission): Submitted | Refusal {
  const { workId, agent, facts, problem, seedHash } = submission;
  const work = currentWork(shard, workId);
  if (work?.agent !== agent) return NO_SUCH_WORK;
  if (work.phases.length > 0) return submittedAgain(shard, work, submission);
  const end = ledgerMarkOf(shard, agent);
  const receipt = workReceipt(
    shard,
    { requester: agent, operation: SUBMIT_OPERATION },
    { work_id: workId, details: { payload_hash: facts.payloadHash } },
  );
  countSubmission(shard, agent);
  const phase = phaseResult(0, problem ?? seedProblem(shard, work, seedHash), timestamp(shard.now));
  return {
    work: addPhase(shard, { ...work, end, submission: facts }, phase),
    receiptId: receipt.id,
    lateness: null,
  };
}
