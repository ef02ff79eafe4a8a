import { SECOND } from "../model/time.ts";
import { logFault } from "../runtime/log.ts";
import type { Schema, Sql } from "../runtime/sql.ts";
import { voidAction } from "./action-status.ts";
import { type CallFacts, type StoredAction, storedAction } from "./actions.ts";
import { findRun, type Run } from "./runs.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

/** A Worker that was started and has not been admitted by then has died, or met a fault. */
const TRY_AGAIN_AFTER = 5 * SECOND;
/** Each holds a connection to a Worker until its upstream has answered. */
const STARTED_AT_ONCE = 20;

// An action that runs on approval has a row from its approval until its reply is collected.
export const autoRunsSchema: Schema = {
  name: "auto_runs",
  steps: [
    `CREATE TABLE auto_runs (
       agent TEXT NOT NULL, digest TEXT NOT NULL, action_id TEXT NOT NULL, due_at INTEGER, run_key TEXT, collect_until INTEGER,
       PRIMARY KEY (agent, digest, action_id)) WITHOUT ROWID`,
  ],
};

/** What a Worker needs in order to make an approved call as its agent. */
export interface RunJob {
  id: string;
  agent: string;
  keyId: string | null;
  epoch: number;
  origin: string;
  workId: string | null;
}

const BY_ACTION = "agent = ? AND digest = ? AND action_id = ?";

/** Durable with the approval. The alarm would start it too, but a second later. */
export function scheduleRun(shard: ShardScope, action: StoredAction, pause = 0): void {
  if (!action.run || action.status !== "approved" || action.storing) return;
  const dueAt = Math.max(shard.clock.now() + pause, action.notBefore);
  shard.sql.run(
    "INSERT OR REPLACE INTO auto_runs VALUES (?, ?, ?, ?, NULL, NULL)",
    action.agent,
    action.digest,
    action.id,
    dueAt,
  );
  if (pause === 0)
    shard.clock.after(0, () => void startDueRuns(shard).catch((error) => logFault("run", error)));
}

export function dropAutoRun(
  sql: Sql,
  { agent, digest, id }: Pick<StoredAction, "agent" | "digest" | "id">,
): void {
  sql.run(`DELETE FROM auto_runs WHERE ${BY_ACTION}`, agent, digest, id);
}

/** The gateway has made the call, and its reply waits for the agent. */
export function awaitCollection(
  { sql, now }: LeasedShard,
  { agent, digest, id, decision }: StoredAction,
  runKey: string,
): void {
  sql.run(
    "INSERT OR REPLACE INTO auto_runs VALUES (?, ?, ?, NULL, ?, ?)",
    agent,
    digest,
    id,
    runKey,
    now + decision.terms.useWithin,
  );
}

/** The runs of this request whose replies nobody has collected. */
export function uncollectedRuns(
  shard: LeasedShard,
  { agent, digest }: Pick<CallFacts, "agent" | "digest">,
): Run[] {
  return shard.sql
    .all<{ action_id: string; run_key: string }>(
      "SELECT action_id, run_key FROM auto_runs WHERE agent = ? AND digest = ? AND collect_until > ?",
      agent,
      digest,
      shard.now,
    )
    .flatMap(({ action_id, run_key }) => {
      const run = findRun(shard, [agent, digest, run_key]);
      return run?.actionId === action_id ? [run] : [];
    });
}

/** Has a Worker make each call that is due. Admission lets only one through, however often that happens. */
export async function startDueRuns(shard: ShardScope): Promise<number | null> {
  const { sql, clock } = shard;
  const next = (): number | null =>
    sql.all<{ at: number | null }>("SELECT min(ifnull(due_at, collect_until)) AS at FROM auto_runs")[0]?.at ??
    null;
  const first = next();
  if (first === null || first > clock.now()) return first;
  const jobs = await shard.commit(() => {
    const now = clock.now();
    sql.run("DELETE FROM auto_runs WHERE collect_until <= ?", now);
    const due = sql.all<{ agent: string; digest: string; id: string }>(
      "SELECT agent, digest, action_id AS id FROM auto_runs WHERE due_at <= ? ORDER BY due_at LIMIT ?",
      now,
      STARTED_AT_ONCE,
    );
    return due.flatMap((row): RunJob[] => {
      const action = storedAction(sql, row.id);
      if (action?.status !== "approved" || !action.runContext) {
        dropAutoRun(sql, row);
        return [];
      }
      // The longer it has failed, the longer the pause.
      const pause = Math.max(
        TRY_AGAIN_AFTER,
        (now - Math.max(action.approvedAt ?? now, action.notBefore)) / 4,
      );
      sql.run(
        `UPDATE auto_runs SET due_at = ? WHERE ${BY_ACTION}`,
        Math.ceil(now + pause),
        row.agent,
        row.digest,
        row.id,
      );
      return [
        {
          id: action.id,
          agent: action.agent,
          keyId: action.keyId,
          epoch: action.createdEpoch,
          ...action.runContext,
        },
      ];
    });
  });
  for (const job of jobs) shard.runInWorker(job).catch((error) => logFault("run", error));
  return next();
}

/** A run that was refused is over, so that it cannot surprise anyone later. */
export function stopRun(shard: ShardScope, { id, cause }: { id: string; cause: string }): Promise<void> {
  return shard.commit(() => {
    const action = storedAction(shard.sql, id);
    if (action?.status === "approved") voidAction(shard, action, cause);
  });
}
