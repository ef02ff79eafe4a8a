import type { Reach } from "../model/kill.ts";
import { documents, type Schema, type Sql } from "../runtime/sql.ts";
import type { Admitted } from "./admission.ts";
import type { SpendKey } from "./budgets.ts";
import type { SpentCounter } from "./counters.ts";
import type { DraftEntry } from "./refusals.ts";
import type { RunKey } from "./runs.ts";
import type { LeasedShard } from "./scope.ts";

// Only calls in flight are here, so the table stays small and needs no second index to be written.
export const attemptsSchema: Schema = {
  name: "attempts",
  steps: [
    "CREATE TABLE attempts (id TEXT PRIMARY KEY, admitted_at INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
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
}

export function openAttempt({ sql, now }: LeasedShard, attempt: Attempt): void {
  sql.run("INSERT INTO attempts VALUES (?, ?, ?)", attempt.trace.receipt.id, now, JSON.stringify(attempt));
}

export function findAttempt(sql: Sql, id: string): Attempt | undefined {
  return documents<Attempt>(sql, "SELECT doc FROM attempts WHERE id = ?", id)[0];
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
