import { HOUR } from "../../../kernel/model/time.ts";
import type { CallCounts } from "../model/outcome.ts";
import type { IndexedReceipt, IndexKey } from "./index-rows.ts";

export type { IndexedReceipt };

/** For an unknown outcome, which is never in a pack. */
export function indexedAt(
  database: D1Database,
  { at, home, position }: IndexKey,
): Promise<IndexedReceipt | null> {
  return database
    .prepare("SELECT * FROM receipts WHERE at = ? AND home = ? AND position = ?")
    .bind(at, home, position)
    .first();
}

export interface Bar extends CallCounts {
  at: number;
}

/** `count` bars of `step` each from `since` on. Both times are multiples of `COUNT_STEP`. */
export interface TimeSpan {
  since: number;
  step: number;
  count: number;
}

export async function countCallsOver(database: D1Database, { since, step, count }: TimeSpan): Promise<Bar[]> {
  const { results } = await database
    .prepare(
      `SELECT min(at - (at - ?1) % ?2) AS at, sum(allowed) AS allowed, sum(waiting) AS waiting, sum(blocked) AS blocked
       FROM call_counts WHERE at >= ?1 AND at < ?3 GROUP BY at - (at - ?1) % ?2`,
    )
    .bind(since, step, since + step * count)
    .all<Bar>();
  return Array.from({ length: count }, (_, index) => since + index * step).map(
    (at) => results.find((bar) => bar.at === at) ?? { at, allowed: 0, waiting: 0, blocked: 0 },
  );
}

/** How many entries of each ledger the index holds, by the ledger's home. */
export async function indexedSizes(database: D1Database): Promise<Map<string, number>> {
  return new Map(await database.prepare("SELECT home, size FROM indexed_ledgers").raw<[string, number]>());
}

export interface AgentCounts extends CallCounts {
  agent: string;
}

/** Counted by the hour, so from the start of the hour that `since` falls in. */
export async function busiestAgents(
  database: D1Database,
  since: number,
  limit: number,
): Promise<AgentCounts[]> {
  const { results } = await database
    .prepare(
      `SELECT value ->> 0 AS agent, sum(value ->> 1) AS allowed, sum(value ->> 2) AS waiting, sum(value ->> 3) AS blocked
       FROM agent_counts, json_each(counts) WHERE at > ? GROUP BY agent ORDER BY allowed + waiting + blocked DESC, agent LIMIT ?`,
    )
    .bind(since - HOUR, limit)
    .all<AgentCounts>();
  return results;
}

export async function lastUses(database: D1Database, keyIds: string[]): Promise<Map<string, number>> {
  const query = "SELECT key_id, at FROM key_uses WHERE key_id IN (SELECT value FROM json_each(?))";
  return new Map(await database.prepare(query).bind(JSON.stringify(keyIds)).raw<[string, number]>());
}
