import type { Reach } from "../model/kill.ts";
import { DAY } from "../model/time.ts";
import { documents, type Schema, type Sql } from "../runtime/sql.ts";
import type { Admitted } from "./admission.ts";
import type { SpendKey } from "./budgets.ts";
import type { SpentCounter } from "./counters.ts";
import type { DraftEntry } from "./refusals.ts";
import type { RunKey } from "./runs.ts";
import type { ShardScope } from "./scope.ts";
import type { Settlement } from "./settle.ts";

const OVERDUE_KEPT_FOR = 30 * DAY;

export const attemptsSchema: Schema = {
  name: "attempts",
  steps: [
    "CREATE TABLE attempts (id TEXT PRIMARY KEY, admitted_at INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE overdue_attempts (id TEXT PRIMARY KEY, at INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
    "ALTER TABLE attempts RENAME TO single_attempts",
    "CREATE TABLE attempts (row INTEGER PRIMARY KEY, lines TEXT NOT NULL)",
    "INSERT INTO attempts (lines) SELECT id || ' ' || admitted_at || ' ' || doc FROM single_attempts",
    "DROP TABLE single_attempts",
  ],
};

/** The in-flight record: an admitted call whose outcome is not known yet. */
export interface Attempt {
  /** Its ledger entry, without the outcome. The name is part of the stored format. */
  trace: DraftEntry;
  admitted: Admitted;
  counter: SpentCounter | null;
  spends: SpendKey[];
  runKey: RunKey | null;
  /** The receipt of the attempt with an unknown outcome that this one sends again. */
  resends?: string;
  mayRemember?: true;
  /** What is known of the request that started a task, until that ends. */
  task?: Pick<Settlement, "outcome" | "actionHash">;
}

/** Keeps an attempt that was given up on, without the request's values, until its outcome comes after all. */
export function keepOverdue(sql: Sql, attempt: Attempt, now: number): void {
  const trace = { receipt: attempt.trace.receipt, actionText: null, notes: {} };
  sql.run("DELETE FROM overdue_attempts WHERE at < ?", now - OVERDUE_KEPT_FOR);
  sql.run(
    "INSERT INTO overdue_attempts VALUES (?, ?, ?)",
    trace.receipt.id,
    now,
    JSON.stringify({ ...attempt, trace }),
  );
}

export function takeOverdue(sql: Sql, id: string): Attempt | undefined {
  return documents<Attempt>(sql, "DELETE FROM overdue_attempts WHERE id = ? RETURNING doc", id)[0];
}

/** The attempts whose Worker has not been heard from since that time. */
export function silentAttempts({ attempts }: ShardScope, since: number): string[] {
  return attempts.list().flatMap(({ id, heardAt }) => (heardAt <= since ? id : []));
}

export interface InFlightCall extends Reach {
  /** For a stream that passed no admission, and so gets no receipt, the id of its request. */
  receiptId: string;
  operation: string | null;
  admittedAt: string | null;
}

export function openCalls({ attempts }: ShardScope): InFlightCall[] {
  return attempts.list().flatMap(({ id }) => {
    const attempt = attempts.find(id);
    return attempt ? callOf(attempt) : [];
  });
}

function callOf({ trace: { receipt, notes } }: Attempt): InFlightCall {
  return {
    receiptId: receipt.id,
    agent: receipt.requester,
    upstream: notes.request?.upstream ?? "",
    subjects: notes.subjects ?? [],
    operation: receipt.operation ?? null,
    admittedAt: receipt.executed_at ?? null,
  };
}
