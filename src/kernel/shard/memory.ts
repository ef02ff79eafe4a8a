import { gateReceipt } from "../ledger/gate-receipt.ts";
import { newId } from "../model/ids.ts";
import { MINUTE } from "../model/time.ts";
import type { Schema, Sql } from "../runtime/sql.ts";
import type { ReceiptRef } from "./approvals.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

const MAX_VALUES = 1000;
const MAX_LIST_LENGTH = 256 * 1024;

// The owner is a session's id, or an agent's behind "agent:".
export const memorySchema: Schema = {
  name: "memory",
  steps: [
    // A list is NULL once something is missing from it.
    "CREATE TABLE memory (owner TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, list TEXT, PRIMARY KEY (owner, name)) WITHOUT ROWID",
    "CREATE TABLE memory_owners (owner TEXT PRIMARY KEY, since INTEGER NOT NULL, called_at INTEGER NOT NULL) WITHOUT ROWID",
    // The calls in flight that may add to a list.
    "CREATE TABLE memory_writers (attempt TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (attempt, name)) WITHOUT ROWID",
  ],
};

/** By name: what a call adds, or null if that could not be worked out. */
export type Lessons = Record<string, string[] | null>;

export interface MemoryOwner {
  agent: string;
  holder?: string;
  session?: string | null;
}

export function ownerOf({ agent, holder, session }: MemoryOwner): string {
  return session ?? holder ?? `agent:${agent}`;
}

export function forgetMemory(sql: Sql, owner: string): void {
  sql.run("DELETE FROM memory WHERE owner = ?", owner);
  sql.run("DELETE FROM memory_owners WHERE owner = ?", owner);
}

/** Lets an agent's own memory lapse after a silence, and otherwise notes that it has called. A session's ends with it. */
export function noteCall({ sql, now, snapshot: { policy } }: LeasedShard, call: MemoryOwner): void {
  if (!policy.remembers || call.session) return;
  const owner = ownerOf(call);
  const [row] = sql.all<{ called_at: number }>("SELECT called_at FROM memory_owners WHERE owner = ?", owner);
  // Not every call is written down, so the memory lasts up to this much longer.
  const slack = Math.min(MINUTE, policy.settings.memory_for / 10);
  if (!row || now < row.called_at + slack) return;
  if (now >= row.called_at + slack + policy.settings.memory_for) forgetMemory(sql, owner);
  else sql.run("UPDATE memory_owners SET called_at = ? WHERE owner = ?", now, owner);
}

export interface MemoryReading {
  lists: Lessons;
  /** Differs from any earlier one once one of the lists has changed. */
  version: string;
}

export function readMemory(sql: Sql, of: MemoryOwner, names: string[], withLists = true): MemoryReading {
  const rows = names.flatMap((name) =>
    sql.all<{ name: string; version: string; list: string | null }>(
      `SELECT name, version, ${withLists ? "list" : "NULL AS list"} FROM memory WHERE owner = ? AND name = ?`,
      ownerOf(of),
      name,
    ),
  );
  const empty = names.map((name) => [name, []]);
  return {
    lists: Object.fromEntries([
      ...empty,
      ...rows.map(({ name, list }) => [name, JSON.parse(list ?? "null")]),
    ]),
    version: rows.map(({ version }) => version).join(),
  };
}

/** A call in flight that may add to one of these lists. */
export function writerOf(sql: Sql, of: MemoryOwner, names: string[]): string | undefined {
  if (names.length === 0) return undefined;
  const query =
    "SELECT attempt FROM memory_writers WHERE owner = ? AND name IN (SELECT value FROM json_each(?)) LIMIT 1";
  return sql.all<{ attempt: string }>(query, ownerOf(of), JSON.stringify(names))[0]?.attempt;
}

export function isWriting(sql: Sql, attempt: string): boolean {
  return sql.all("SELECT 1 FROM memory_writers WHERE attempt = ? LIMIT 1", attempt).length > 0;
}

/** Durable with the admission, so no rule reads these lists until the call has added to them or is known not to. */
export function announceWriter(sql: Sql, attempt: string, of: MemoryOwner, names: string[]): void {
  for (const name of names)
    sql.run("INSERT OR IGNORE INTO memory_writers VALUES (?, ?, ?)", attempt, ownerOf(of), name);
}

function add({ sql, clock }: ShardScope, owner: string, name: string, values: string[] | null): void {
  const [row] = sql.all<{ list: string | null }>(
    "SELECT list FROM memory WHERE owner = ? AND name = ?",
    owner,
    name,
  );
  const known: string[] | null = row ? JSON.parse(row.list ?? "null") : [];
  const all = known && values && [...new Set([...known, ...values])];
  if (known === null || all?.length === known.length) return;
  const text = all && all.length <= MAX_VALUES ? JSON.stringify(all) : null;
  sql.run(
    "INSERT OR REPLACE INTO memory VALUES (?, ?, ?, ?)",
    owner,
    name,
    newId("v"),
    text && text.length <= MAX_LIST_LENGTH ? text : null,
  );
  sql.run("INSERT OR IGNORE INTO memory_owners VALUES (?, ?, ?)", owner, clock.now(), clock.now());
}

/** Ends a call's part in memory. A list that it announced and has no lesson for is incomplete, unless the call did nothing. */
export function closeWriter(shard: ShardScope, attempt: string, lessons: Lessons | "nothing"): boolean {
  const announced = shard.sql.all<{ owner: string; name: string }>(
    "DELETE FROM memory_writers WHERE attempt = ? RETURNING owner, name",
    attempt,
  );
  if (lessons !== "nothing")
    for (const { owner, name } of announced)
      add(shard, owner, name, Object.hasOwn(lessons, name) ? (lessons[name] ?? null) : null);
  shard.waiters.wake(attempt);
  return announced.length > 0;
}

/** An erased session must not get a memory again from a call that was running. */
function isErased(sql: Sql, { session }: MemoryOwner): boolean {
  return !!session && sql.all("SELECT 1 FROM sessions WHERE id = ?", session).length === 0;
}

/** A result that comes again, as a task's does, teaches again: the memory may have been cleared since. */
export function remember(
  shard: ShardScope,
  { id, of, lessons }: { id: string; of: MemoryOwner; lessons: Lessons | "nothing" },
): Promise<void> {
  return shard.commit(() => {
    if (closeWriter(shard, id, lessons) || lessons === "nothing" || isErased(shard.sql, of)) return;
    for (const [name, values] of Object.entries(lessons)) add(shard, ownerOf(of), name, values);
  });
}

/** A stored reply that is given again teaches again, unless this memory has had it since it first came. */
export function rememberAgain(
  shard: ShardScope,
  { of, lessons, first }: { of: MemoryOwner; lessons: Lessons; first: { owner: string; at: number } },
): Promise<void> {
  const owner = ownerOf(of);
  return shard.commit(() => {
    const stillKnows =
      first.owner === owner &&
      shard.sql.all("SELECT 1 FROM memory_owners WHERE owner = ? AND since <= ?", owner, first.at).length > 0;
    if (stillKnows || isErased(shard.sql, of)) return;
    for (const [name, values] of Object.entries(lessons)) add(shard, owner, name, values);
  });
}

/** Marks every list as incomplete, without its values. For erasure, after which a rule must not find them clean. */
export function eraseMemory(sql: Sql, of: MemoryOwner): void {
  sql.run("UPDATE memory SET list = NULL, version = ? WHERE owner = ?", newId("v"), ownerOf(of));
}

export function listMemory({ sql }: LeasedShard, of: MemoryOwner): Lessons {
  const names = sql
    .all<{ name: string }>("SELECT name FROM memory WHERE owner = ?", ownerOf(of))
    .map(({ name }) => name);
  return readMemory(sql, of, names).lists;
}

export function clearMemory(shard: LeasedShard, { by, ...of }: MemoryOwner & { by: string }): ReceiptRef {
  forgetMemory(shard.sql, ownerOf(of));
  const event = { home: shard.home, now: shard.now, requester: by, operation: "gate.memory.clear" } as const;
  return {
    receiptId: shard.ledger.append(
      gateReceipt(event, { session: of.session ?? null, details: { agent: of.agent } }),
    ).id,
  };
}
