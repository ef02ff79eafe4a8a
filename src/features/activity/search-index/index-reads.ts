import type { CallCounts, IndexedOutcome } from "../model/outcome.ts";
import { indexedText } from "./index-writes.ts";

export interface IndexKey {
  at: number;
  home: string;
  position: number;
}

/** What the index knows of a receipt. Nothing here is signed. */
export interface IndexedReceipt extends IndexKey {
  id: string;
  requester: string;
  operation: string | null;
  outcome: IndexedOutcome;
  refusal: string | null;
  action_id: string | null;
  /** What the rules would have decided, for a call that observe mode let through. */
  observed: string | null;
  target: string | null;
  summary: string | null;
}

export interface IndexQuery {
  agent?: string;
  action?: string;
  /** Ends in `*` to match by its start. */
  operation?: string;
  target?: string;
  outcome?: IndexedOutcome;
  since: number;
  /** Only what sorts before this. */
  before: IndexKey;
  limit: number;
}

type Condition = [sql: string, ...values: (string | number)[]];

function conditionsOf({ agent, action, operation, target, outcome, since, before }: IndexQuery): Condition[] {
  const conditions: Condition[] = [
    ["at >= ?", since],
    ["(at, home, position) < (?, ?, ?)", before.at, before.home, before.position],
  ];
  if (agent) conditions.push(["requester = ?", agent]);
  if (action) conditions.push(["action_id = ?", action]);
  if (target) conditions.push(["target = ?", indexedText(target)]);
  if (operation?.endsWith("*")) conditions.push(["instr(operation, ?) = 1", operation.slice(0, -1)]);
  else if (operation) conditions.push(["operation = ?", indexedText(operation)]);
  if (outcome) conditions.push(["outcome = ?", outcome]);
  // SQLite uses a partial index only if the query spells out its condition.
  if (outcome && outcome !== "succeeded") conditions.push(["outcome <> 'succeeded'"]);
  return conditions;
}

/** D1 keeps no statistics unless asked, so the filter that is usually rarest picks the index. */
function indexFor({ agent, action, operation, target, outcome }: IndexQuery): string {
  if (action) return "INDEXED BY receipts_by_action";
  if (target) return "INDEXED BY receipts_by_target";
  if (outcome && outcome !== "succeeded") return "INDEXED BY receipts_by_outcome";
  if (agent) return "INDEXED BY receipts_by_requester";
  return operation && !operation.endsWith("*") ? "INDEXED BY receipts_by_operation" : "";
}

/** Newest first. */
export async function queryIndex(database: D1Database, query: IndexQuery): Promise<IndexedReceipt[]> {
  const conditions = conditionsOf(query);
  const { results } = await database
    .prepare(
      `SELECT * FROM receipts ${indexFor(query)} WHERE ${conditions.map(([sql]) => sql).join(" AND ")}
       ORDER BY at DESC, home DESC, position DESC LIMIT ?`,
    )
    .bind(...conditions.flatMap(([, ...values]) => values), query.limit)
    .all<IndexedReceipt>();
  return results;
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
