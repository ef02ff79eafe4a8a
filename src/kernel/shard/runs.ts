import type { Schema, Sql } from "../runtime/sql.ts";

/** Granted calls that carried an `Idempotency-Key`, so that an SDK's retry is known for what it is. */
export const runsSchema: Schema = {
  name: "runs",
  steps: [
    `CREATE TABLE runs (
      agent TEXT NOT NULL, digest TEXT NOT NULL, idempotency_key TEXT NOT NULL,
      receipt_id TEXT NOT NULL, action_id TEXT, ran_at INTEGER NOT NULL,
      PRIMARY KEY (agent, digest, idempotency_key)) WITHOUT ROWID`,
    "CREATE INDEX runs_by_age ON runs (ran_at)",
  ],
};

export type RunKey = [agent: string, digest: string, idempotencyKey: string];

export interface Run {
  receipt_id: string;
  action_id: string | null;
}

const BY_KEY = "agent = ? AND digest = ? AND idempotency_key = ?";

export function findRun(sql: Sql, key: RunKey): Run | undefined {
  return sql.all<Run>(`SELECT receipt_id, action_id FROM runs WHERE ${BY_KEY}`, ...key)[0];
}

export function saveRun(sql: Sql, key: RunKey, run: Run, now: number): void {
  sql.run("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", ...key, run.receipt_id, run.action_id, now);
}

export function forgetRun(sql: Sql, key: RunKey): void {
  sql.run(`DELETE FROM runs WHERE ${BY_KEY}`, ...key);
}

/** A run stays while its action does, or a retry could spend another of its uses. Returns how many it deleted. */
export function pruneRuns(sql: Sql, ranBy: number, limit: number): number {
  return sql.all(
    `DELETE FROM runs WHERE (agent, digest, idempotency_key) IN (
       SELECT agent, digest, idempotency_key FROM runs
       WHERE ran_at <= ? AND NOT EXISTS (SELECT 1 FROM actions WHERE id = runs.action_id) LIMIT ?)
     RETURNING ran_at`,
    ranBy,
    limit,
  ).length;
}
