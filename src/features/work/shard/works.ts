import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import { openCalls } from "../../../kernel/shard/attempts.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import { type Phase, statusAfter, type WorkStatus } from "../model/attestation.ts";
import type { Recycled } from "../model/evidence.ts";

// `due_at` is when open work is abandoned, pending work is next offered, or finished work is forgotten.
export const worksSchema: Schema = {
  name: "works",
  steps: [
    `CREATE TABLE works (
      id TEXT PRIMARY KEY, agent TEXT NOT NULL, seed_hash TEXT NOT NULL UNIQUE, started_at INTEGER NOT NULL,
      status TEXT NOT NULL, phase INTEGER NOT NULL, first_verifier TEXT, taken_by TEXT,
      due_at INTEGER NOT NULL, doc TEXT NOT NULL)`,
    "CREATE INDEX works_by_due ON works (status, due_at)",
    "CREATE INDEX works_by_agent ON works (agent, status)",
    "CREATE INDEX works_by_start ON works (started_at, id)",
    `CREATE TABLE work_records (
      agent TEXT PRIMARY KEY, unpublished INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID`,
    "CREATE INDEX work_records_unpublished ON work_records (agent) WHERE unpublished",
    "CREATE TABLE work_verifiers (agent TEXT, verifier TEXT, PRIMARY KEY (agent, verifier)) WITHOUT ROWID",
  ],
};

/** A point in a shard's ledger. The calls admitted before it are those recorded below `position`, and those in flight. */
export interface LedgerMark {
  at: number;
  position: number;
  inFlight: string[];
}

export interface Work {
  id: string;
  agent: string;
  /** The session that started it. */
  session?: string;
  seedHash: string;
  seedReceipt: Receipt;
  start: LedgerMark;
  /** Null until it is submitted. */
  end: LedgerMark | null;
  submission: {
    id: string;
    payloadHash: string | null;
    idempotencyKey: string | null;
    recycled: Recycled;
    /** Whether it claims no call at all. Release 0.1.0 did not keep it. */
    isEmpty?: boolean;
  } | null;
  phases: Phase[];
  attestation: Receipt | null;
}

export function ledgerMarkOf(shard: LeasedShard, agent: string): LedgerMark {
  const { ledger, now } = shard;
  const inFlight = openCalls(shard).filter((call) => call.agent === agent);
  return { at: now, position: ledger.head().size, inFlight: inFlight.map(({ receiptId }) => receiptId) };
}

/** Whether a call was admitted between a work's start and its submission. */
export function coversCall(
  { start, end }: Pick<Work, "start" | "end">,
  call: { id: string; position: number },
): boolean {
  const isBefore = (mark: LedgerMark): boolean =>
    call.position < mark.position || mark.inFlight.includes(call.id);
  return !isBefore(start) && (end === null || isBefore(end));
}

export function saveWork(sql: Sql, work: Work, dueAt: number): Work {
  sql.run(
    "INSERT OR REPLACE INTO works VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
    work.id,
    work.agent,
    work.seedHash,
    work.start.at,
    statusAfter(work.phases),
    work.phases.length,
    work.phases[1]?.verifier?.id ?? null,
    dueAt,
    JSON.stringify(work),
  );
  return work;
}

export function storedWork(sql: Sql, id: string): Work | undefined {
  return documents<Work>(sql, "SELECT doc FROM works WHERE id = ?", id)[0];
}

export function workOfSeed(sql: Sql, seedHash: string): Work | undefined {
  return documents<Work>(sql, "SELECT doc FROM works WHERE seed_hash = ?", seedHash)[0];
}

export function countUnfinished(sql: Sql, agent: string): number {
  const query = "SELECT count(*) AS count FROM works WHERE agent = ? AND status IN ('open', 'pending')";
  return sql.all<{ count: number }>(query, agent)[0]?.count ?? 0;
}

export function dueWorkIds(sql: Sql, statuses: WorkStatus[], now: number, limit: number): string[] {
  const query = "SELECT id FROM works WHERE status = ? AND due_at <= ? LIMIT ?";
  return statuses.flatMap((status) => sql.all<{ id: string }>(query, status, now, limit)).map(({ id }) => id);
}

export function nextDue(sql: Sql, statuses: WorkStatus[]): number | null {
  // Not bound, or SQLite may plan the statement again at each use.
  const query = (status: WorkStatus): string =>
    `SELECT min(due_at) AS at FROM works WHERE status = '${status}'`;
  const times = statuses.flatMap((status) => sql.all<{ at: number | null }>(query(status))[0]?.at ?? []);
  return times.length > 0 ? Math.min(...times) : null;
}

export function deleteWorks(sql: Sql, ids: string[]): void {
  sql.run("DELETE FROM works WHERE id IN (SELECT value FROM json_each(?))", JSON.stringify(ids));
}

/** The windows of those of the ids that are this agent's works. */
export function workWindows(
  sql: Sql,
  { agent, ids }: { agent: string; ids: string[] },
): Pick<Work, "id" | "start" | "end">[] {
  return documents(
    sql,
    `SELECT json_object('id', works.id, 'start', doc -> 'start', 'end', doc -> 'end') AS doc
      FROM json_each(?) CROSS JOIN works ON works.id = value WHERE agent = ?`,
    JSON.stringify(ids),
    agent,
  );
}

export interface WorkSearch {
  agent?: string;
  /** Only the work of these agents. */
  among?: string[];
  session?: string;
  status?: WorkStatus;
  before?: { startedAt: number; id: string };
  limit: number;
}

export interface WorkSummary {
  id: string;
  agent: string;
  status: WorkStatus;
  /** How many phases have been decided. */
  phase: number;
  startedAt: number;
  reason: string | null;
  isEmpty?: 0 | 1 | null;
}

export function listWorks(
  sql: Sql,
  { agent, among, session, status, before, limit }: WorkSearch,
): WorkSummary[] {
  return sql.all(
    `SELECT id, agent, status, phase, started_at AS startedAt, doc ->> '$.phases[#-1].reason' AS reason,
        doc ->> '$.submission.isEmpty' AS isEmpty FROM works
      WHERE (?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR status = ?2) AND (started_at, id) < (?3, ?4)
      AND (?7 IS NULL OR agent IN (SELECT value FROM json_each(?7)))
      AND (?6 IS NULL OR doc ->> '$.session' = ?6) ORDER BY started_at DESC, id DESC LIMIT ?5`,
    agent ?? null,
    status ?? null,
    before?.startedAt ?? Number.MAX_SAFE_INTEGER,
    before?.id ?? "",
    limit,
    session ?? null,
    among ? JSON.stringify(among) : null,
  );
}

export interface Offer {
  id: string;
  agent: string;
  firstVerifier: string | null;
  takenBy: string | null;
  dueAt: number;
}

/** The work that waits for a phase, longest due first. */
export function offers(sql: Sql, phase: number): Offer[] {
  return sql.all(
    `SELECT id, agent, first_verifier AS firstVerifier, taken_by AS takenBy, due_at AS dueAt FROM works
      WHERE status = 'pending' AND phase = ? ORDER BY due_at`,
    phase,
  );
}

export function hasOffer(sql: Sql, phase: number, dueFrom: number, dueUntil: number): boolean {
  const query =
    "SELECT 1 FROM works WHERE status = 'pending' AND phase = ? AND due_at BETWEEN ? AND ? LIMIT 1";
  return sql.all(query, phase, dueFrom, dueUntil).length > 0;
}

export function leaseTask(sql: Sql, id: string, verifier: string, until: number): void {
  sql.run("UPDATE works SET taken_by = ?, due_at = ? WHERE id = ?", verifier, until, id);
}
