import { describeOutcome } from "../model/outcome.ts";
import type { KeptKnowledge } from "../model/policy/knowledge.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { storedAction } from "./actions.ts";
import type { Admission, Outdated, StillRunning } from "./admission.ts";
import { type MemoryOwner, type MemoryReading, noteCall, readMemory, writerOf } from "./memory.ts";
import type { DraftEntry } from "./refusals.ts";
import { giveUpIfSilent, outcomeOf, type Repeating, repeatedRun } from "./retries.ts";
import { isKeyless, whatBecameOf } from "./runs.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { findSession, isSessionLive, SESSION_ENDED } from "./sessions.ts";
/** A call that is not judged yet, as far as it takes to find what it repeats and whose memory it reads. */
export interface BriefingRequest extends Repeating {
  /** The names in memory that its rules read. */
  memory: string[];
}

/** What a shard knows that a call's rules may read. */
export interface Briefing {
  kind: "briefing";
  /** The session that it is judged in: the caller's, or that of the action which the agent's own key finishes. */
  session?: string;
  context: string;
  memory: MemoryReading;
  /** Set for a retry, which is judged on what its first attempt saw. */
  first?: { knowledge: KeptKnowledge[]; policyHash: string | null };
}

/** The session of the call, which for the agent's own key is that of the action that it names. */
function sessionOf(
  { sql }: ShardScope,
  { call, claim }: Pick<Repeating, "call" | "claim">,
): string | undefined {
  const id = claim.kind === "continuation" ? claim.actionId : "id" in claim ? claim.id : null;
  const action = call.session || !id ? undefined : storedAction(sql, id);
  return action?.agent === call.agent ? action.session : call.session;
}

/** The receipt or the attempt whose knowledge a repeat is judged on. A new call after a failure has none. */
function firstAttempt(shard: LeasedShard, request: BriefingRequest): string | undefined {
  const { claim } = request;
  const action = claim.kind === "reply" ? storedAction(shard.sql, claim.id) : undefined;
  if (action?.agent === request.call.agent) return outcomeOf(shard, action)?.receipt_id;
  const run = repeatedRun(shard, request)?.run;
  if (!run || run.session !== request.call.session) return undefined;
  const earlier = whatBecameOf(run);
  const isNewCall = describeOutcome(earlier).ran === false && (run.returned || run.isAllowed);
  return isNewCall || (isKeyless(run) && !run.actionId) ? undefined : earlier.receipt_id;
}

function knowledgeOf({ attempts, ledger }: LeasedShard, id: string): Briefing["first"] {
  const row = ledger.find(id);
  const { receipt, notes }: Partial<DraftEntry> =
    attempts.find(id)?.trace ??
    (row ? { receipt: JSON.parse(row.receipt), notes: JSON.parse(row.notes ?? "{}") } : {});
  return notes?.knowledge && { knowledge: notes.knowledge, policyHash: receipt?.policy_hash ?? null };
}

/** It also confirms the epoch, so that no look-up is made for a caller who has been stopped. */
export function brief(shard: LeasedShard, asked: BriefingRequest): Briefing | StillRunning | Refusal {
  const { sql } = shard;
  if (asked.call.session && !isSessionLive(shard, asked.call.session)) return SESSION_ENDED;
  const session = sessionOf(shard, asked);
  const request = { ...asked, call: { ...asked.call, session } };
  const context = session ? findSession(sql, session)?.context : "{}";
  if (context === undefined) return refuse("token_void", "The action's session is no longer kept.");
  noteCall(shard, request.call);
  const earlier = firstAttempt(shard, request);
  const first = earlier ? knowledgeOf(shard, earlier) : undefined;
  const writer = !first && writerOf(sql, request.call, request.memory);
  if (writer && !giveUpIfSilent(shard, writer)) return { kind: "running", id: writer };
  return { kind: "briefing", session, context, memory: readMemory(sql, request.call, request.memory), first };
}

/** Whether the memory that a decision read is still as it was, with no call in flight that adds to it. */
export function isMemoryCurrent({ sql }: LeasedShard, { call, memoryRead }: Admission): boolean {
  if (!memoryRead) return true;
  return (
    !writerOf(sql, call, memoryRead.names) &&
    readMemory(sql, call, memoryRead.names, false).version === memoryRead.version
  );
}

/** Puts a call into its session, and checks what it was judged on. Null if admission may go on. */
export function enterSession(shard: LeasedShard, admission: Admission): Refusal | Outdated | null {
  const { call, entry } = admission;
  if (call.session && !isSessionLive(shard, call.session)) return SESSION_ENDED;
  call.session = sessionOf(shard, admission);
  if (call.session) entry.receipt.session = call.session;
  noteCall(shard, call);
  return isMemoryCurrent(shard, admission) ? null : { kind: "outdated" };
}

/** For judging a stored action again, which admits nothing and so waits for nothing. */
export function readKnowledge(
  { sql }: LeasedShard,
  { names, ...of }: MemoryOwner & { names: string[] },
): Pick<Briefing, "context" | "memory"> {
  return {
    context: (of.session && findSession(sql, of.session)?.context) || "{}",
    memory: readMemory(sql, of, names),
  };
}
