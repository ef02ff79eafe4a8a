import type { ShardPart } from "../feature.ts";
import { ledgerSchema } from "../ledger/ledger.ts";
import { followerJob } from "../ledger/watching.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import { metaSchema } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import { actionViews, readAction, untilDecided } from "./action-reads.ts";
import { expireActions, notePayload } from "./action-status.ts";
import { actionsSchema, payloadOf } from "./actions.ts";
import type { Admission } from "./admission.ts";
import { admit } from "./admit.ts";
import { approve, cancel, deny } from "./approvals.ts";
import { attemptsSchema, openCalls } from "./attempts.ts";
import { autoRunsSchema, startDueRuns, stopRun } from "./auto-runs.ts";
import { brief, readKnowledge } from "./briefing.ts";
import { accountTotals, budgetsSchema, pruneBudgets } from "./budgets.ts";
import { checkpointJob } from "./checkpoints.ts";
import { countedWait, countStream, noteStream, type Wait } from "./connections.ts";
import { closeFloods, floodsSchema } from "./floods.ts";
import { readInbox } from "./inbox.ts";
import { countKillEffects } from "./kill-preview.ts";
import { shardLedgerReads } from "./ledger-reads.ts";
import { cancellationsSchema, noteMcpCancellation, wasMcpCancelled } from "./mcp-cancellations.ts";
import { clearMemory, isWriting, listMemory, memorySchema, remember, rememberAgain } from "./memory.ts";
import { noncesSchema } from "./nonces.ts";
import { propose } from "./propose.ts";
import { recordOnce } from "./refusals.ts";
import { pruneRetries, repliesSchema } from "./replies.ts";
import { untilSettled } from "./retries.ts";
import { runsSchema } from "./runs.ts";
import { leased, type ShardScope, unleased } from "./scope.ts";
import { endSession, isSessionLive, pruneSessions, sessionTables, startSession } from "./sessions.ts";
import { heartbeat, settleAttempt, settleOverdue } from "./settle.ts";
import { withStoring } from "./share.ts";
import { approveWithGrant, endStanding } from "./standing/give.ts";
import { standingTables } from "./standing/table.ts";
import { liveStanding } from "./standing/use.ts";
import { storageOf } from "./storage.ts";
import { withdraw } from "./withdraw.ts";

export const shardSchemas: Schema[] = [
  metaSchema,
  ledgerSchema,
  actionsSchema,
  attemptsSchema,
  noncesSchema,
  runsSchema,
  budgetsSchema,
  floodsSchema,
  standingTables,
  cancellationsSchema,
  repliesSchema,
  autoRunsSchema,
  sessionTables,
  memorySchema,
];

export const shardOperations = {
  hearEpoch: unleased(({ lease, waiters }, { epoch }: { epoch: number }) => {
    lease.raiseFloor(epoch);
    waiters.wakeAll();
    return true;
  }),
  /** Says whether the session, if one is named, is live. */
  confirmEpoch: leased((shard, session: string | null) => session === null || isSessionLive(shard, session)),
  brief: leased(brief),
  readKnowledge: leased(readKnowledge),
  awaitWriter: unleased((shard, { id, ...wait }: Wait & { id: string }) =>
    countedWait(shard, wait, () =>
      shard.waiters.until(id, wait.milliseconds, () => !isWriting(shard.sql, id)),
    ),
  ),
  remember: unleased(remember),
  rememberAgain: unleased(rememberAgain),
  listMemory: leased(listMemory),
  clearMemory: leased(clearMemory),
  startSession: leased(startSession),
  endSession: leased(endSession),
  budgetAccounts: leased(({ sql, now }, query: { agent?: string; limit: number }) =>
    accountTotals(sql, now, query),
  ),
  admit: leased((shard, admission: Admission) => withStoring(shard, admit(shard, admission))),
  propose: leased((shard, admission: Admission) => withStoring(shard, propose(shard, admission))),
  settle: unleased(settleAttempt),
  recordRefusal: leased(recordOnce),
  approve: leased(approve),
  deny: leased(deny),
  cancel: leased(cancel),
  readAction: leased(readAction),
  listActions: leased(actionViews),
  awaitDecision: unleased((shard, wait: Wait & { id: string }) =>
    countedWait(shard, wait, () => untilDecided(shard, wait)),
  ),
  awaitAttempt: unleased((shard, wait: Wait & { id: string }) =>
    countedWait(shard, wait, () => untilSettled(shard, wait)),
  ),
  heartbeat: unleased(heartbeat),
  stopRun: unleased(stopRun),
  withdraw: leased(withdraw),
  noteStream: leased(noteStream),
  countStream: unleased(countStream),
  endStream: unleased(({ connections }, { agent, id }: { agent: string; id: string }) =>
    connections.close(agent, id),
  ),
  callsInFlight: unleased((shard, _input: null) => [...openCalls(shard), ...shard.connections.streams()]),
  ...shardLedgerReads,
  readInbox: leased(readInbox),
  previewKill: leased(countKillEffects),
  approveStanding: leased(approveWithGrant),
  revokeStanding: leased(endStanding),
  listStanding: leased((shard, { agent }: { agent?: string }) => liveStanding(shard, agent)),
  noteMcpCancellation: leased(noteMcpCancellation),
  wasMcpCancelled: leased(wasMcpCancelled),
  notePayload: unleased(notePayload),
  heldPayload: unleased(({ sql }, { id }: { id: string }) => payloadOf(sql, id)),
  shardStorage: unleased(storageOf),
};

type KernelOperations = typeof shardOperations;

/** Everything that a shard can be asked. Features add to it. */
export interface ShardOperations extends KernelOperations {}

export function shardJobs(parts: ShardPart[]): Record<string, AlarmJob<ShardScope>> {
  const own = {
    settleOverdue,
    expireActions,
    closeFloods,
    pruneBudgets,
    pruneRetries,
    pruneSessions,
    startDueRuns,
    checkpoint: checkpointJob(),
    follow: followerJob(parts),
  };
  return Object.assign(own, ...parts.map(({ jobs }) => jobs));
}
