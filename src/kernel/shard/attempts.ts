import type { Reach } from "../model/kill.ts";
import { DAY } from "../model/time.ts";
import { documents, type Schema, type Sql } from "../runtime/sql.ts";
import type { Admitted } from "./admission.ts";
import type { SpendKey } from "./budgets.ts";
import type { SpentCounter } from "./counters.ts";
import type { DraftEntry } from "./refusals.ts";
import type { RunKey } from "./runs.ts";
import type { LeasedShard } from "./scope.ts";
import type { Settlement } from "./settle.ts";

const OVERDUE_KEPT_FOR = 30 * DAY;

// Only calls in flight are here, so the table stays small and needs no second index to be written.
export const attemptsSchema: Schema = {
  name: "attempts",
  steps: [
    "CREATE TABLE attempts (id TEXT PRIMARY KEY, admitted_at INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE overdue_attempts (id TEXT PRIMARY KEY, at INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
  ],
};

/** The in-flight record: an admitted call whose outcome is not known yet. */
export interface Attempt {
  /** Its ledger entry, but for the outcome. The name is part of the stored format. */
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

export function openAttempt({ sql, now }: Pick<LeasedShard, "sql" | "now">, attempt: Attempt): void {
  sql.run("INSERT INTO attempts VALUES (?, ?, ?)", attempt.trace.receipt.id, now, JSON.stringify(attempt));
}

export function findAttempt(sql: Sql, id: string): Attempt | undefined {
  return documents<Attempt>(sql, "SELECT doc FROM attempts WHERE id = ?", id)[0];
}

/** The Worker still has the call, so the time to settle it starts again. */
export function extendAttempt(sql: Sql, id: string, now: number): void {
  sql.run("UPDATE attempts SET admitted_at = ? WHERE id = ?", now, id);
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

/** Removes the attempt and returns it. */
export function takeAttempt(sql: Sql, id: string): Attempt | undefined {
  return documents<Attempt>(sql, "DELETE FROM attempts WHERE id = ? RETURNING doc", id)[0];
}

export function attemptIds(sql: Sql, admittedBy: number): string[] {
  return sql
    .all<{ id: string }>("SELECT id FROM attempts WHERE admitted_at <= ? ORDER BY admitted_at", admittedBy)
    .map(({ id }) => id);
}

export function oldestAdmission(sql: Sql): number | null {
  return sql.all<{ at: number | null }>("SELECT min(admitted_at) AS at FROM attempts")[0]?.at ?? null;
}

export interface InFlightCall extends Reach {
  /** For a stream that passed no admission, and so gets no receipt, the id of its request. */
  receiptId: string;
  operation: string | null;
  admittedAt: string | null;
}

export function openCalls(sql: Sql): InFlightCall[] {
  return documents<Attempt>(sql, "SELECT doc FROM attempts").map(({ trace: { receipt, notes } }) => ({
    receiptId: receipt.id,
    agent: receipt.requester,
    upstream: notes.request?.upstream ?? "",
    subjects: notes.subjects ?? [],
    operation: receipt.operation ?? null,
    admittedAt: receipt.executed_at ?? null,
  }));
}
