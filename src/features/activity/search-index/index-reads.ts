import type { ExecutionStatus } from "../../../kernel/model/ledger/receipt.ts";
import { HOUR } from "../../../kernel/model/time.ts";
import type { Finding } from "../model/finding.ts";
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
  /** As JSON: its operations, if it has several or an amount. */
  subjects: string | null;
  /** The later receipt that settled an unknown outcome. Null too if it was indexed by release 0.1.0. */
  settled_by: string | null;
  settled_as: ExecutionStatus | `found_${Finding["found"]}` | null;
}

export interface IndexQuery {
  agent?: string;
  action?: string;
  /** Ends in `*` to match by its start. */
  operation?: string;
  target?: string;
  outcome?: IndexedOutcome;
  since: number;
  /** Leaves out what is by none of these and about no action. */
  ownOrActions?: string[];
  /** Only what sorts before this. */
  before: IndexKey;
  limit: number;
}

type Condition = [sql: string, ...values: (string | number)[]];

/** `column` gives the SQL for a member of the subject that is compared. */
function subjectConditions({ operation, target }: IndexQuery, column: (name: string) => string): Condition[] {
  const conditions: Condition[] = target ? [[`${column("target")} = ?`, indexedText(target)]] : [];
  if (operation?.endsWith("*"))
    conditions.push([`instr(${column("operation")}, ?) = 1`, operation.slice(0, -1)]);
  else if (operation) conditions.push([`${column("operation")} = ?`, indexedText(operation)]);
  return conditions;
}

function allOf(conditions: Condition[]): Condition {
  return [conditions.map(([sql]) => sql).join(" AND "), ...conditions.flatMap(([, ...values]) => values)];
}

function conditionsOf({ agent, action, outcome, since, before, ownOrActions }: IndexQuery): Condition[] {
  const conditions: Condition[] = [
    ["at >= ?", since],
    ["(at, home, position) < (?, ?, ?)", before.at, before.home, before.position],
  ];
  if (agent) conditions.push(["requester = ?", agent]);
  if (action) conditions.push(["action_id = ?", action]);
  if (ownOrActions)
    conditions.push([
      "(action_id IS NOT NULL OR requester IN (SELECT value FROM json_each(?)))",
      JSON.stringify(ownOrActions),
    ]);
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

/** Newest first. A row's own columns hold the subject that decided, so its other subjects are searched apart. */
export async function queryIndex(database: D1Database, query: IndexQuery): Promise<IndexedReceipt[]> {
  const select = (index: string, more: Condition[]): D1PreparedStatement => {
    const [where, ...values] = allOf([...conditionsOf(query), ...more]);
    return database
      .prepare(
        `SELECT * FROM receipts ${index} WHERE ${where} ORDER BY at DESC, home DESC, position DESC LIMIT ?`,
      )
      .bind(...values, query.limit);
  };
  const statements = [
    select(
      indexFor(query),
      subjectConditions(query, (name) => name),
    ),
  ];
  const [matches, ...values] = allOf(subjectConditions(query, (name) => `value ->> '${name}'`));
  if (matches) {
    const several = `json_array_length(subjects) > 1 AND EXISTS (SELECT 1 FROM json_each(subjects) WHERE ${matches})`;
    statements.push(select("INDEXED BY receipts_of_several", [[several, ...values]]));
  }
  const rows = (await database.batch<IndexedReceipt>(statements)).flatMap(({ results }) => results);
  return [...new Map(rows.map((row) => [row.id, row])).values()]
    .sort((a, b) => b.at - a.at || (a.home === b.home ? b.position - a.position : a.home < b.home ? 1 : -1))
    .slice(0, query.limit);
}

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
      `SELECT agent, sum(allowed) AS allowed, sum(waiting) AS waiting, sum(blocked) AS blocked FROM agent_counts
        WHERE at > ? GROUP BY agent ORDER BY sum(allowed + waiting + blocked) DESC, agent LIMIT ?`,
    )
    .bind(since - HOUR, limit)
    .all<AgentCounts>();
  return results;
}

export async function lastUses(database: D1Database, keyIds: string[]): Promise<Map<string, number>> {
  const query = "SELECT key_id, at FROM key_uses WHERE key_id IN (SELECT value FROM json_each(?))";
  return new Map(await database.prepare(query).bind(JSON.stringify(keyIds)).raw<[string, number]>());
}
