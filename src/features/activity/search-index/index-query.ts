import type { IndexedOutcome } from "../model/outcome.ts";
import {
  type IndexedReceipt,
  type IndexKey,
  indexedText,
  LISTED_NAMES,
  LISTED_VALUES,
} from "./index-rows.ts";
import { PACK_SIZE, PACK_SPAN, PACKED_OUTCOMES, targetChecksum } from "./packs.ts";

const NEWEST_FIRST = "at DESC, home DESC, position DESC";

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

/** Each receipt once: one that release 0.1.0 indexed may be in a pack too, if its ledger was restored. */
function newest(rows: IndexedReceipt[], limit: number): IndexedReceipt[] {
  return [...new Map(rows.map((row) => [row.id, row])).values()]
    .sort((a, b) => b.at - a.at || (a.home === b.home ? b.position - a.position : a.home < b.home ? 1 : -1))
    .slice(0, limit);
}

/** A row's own columns hold the subject that decided, so its other subjects are searched apart. */
async function queryRows(database: D1Database, query: IndexQuery): Promise<IndexedReceipt[]> {
  const select = (index: string, more: Condition[]): D1PreparedStatement => {
    const [where, ...values] = allOf([...conditionsOf(query), ...more]);
    return database
      .prepare(`SELECT * FROM receipts ${index} WHERE ${where} ORDER BY ${NEWEST_FIRST} LIMIT ?`)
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
  return (await database.batch<IndexedReceipt>(statements)).flatMap(({ results }) => results);
}

/** True of every pack that has a match, and of few others. */
function packConditions(query: IndexQuery): Condition[] {
  const { agent, outcome, operation, target, ownOrActions, since, before } = query;
  const conditions: Condition[] = [
    ["last_at >= ? AND last_at < ? AND first_at <= ?", since, before.at + PACK_SPAN, before.at],
  ];
  const has = (text: string): number => conditions.push(["instr(names, ?)", text]);
  if (agent) has(`${outcome ?? ""}@${agent}>`);
  else if (outcome) has(`<${outcome}@`);
  if (operation)
    has(
      `${outcome ?? ""}=${operation.endsWith("*") ? operation.slice(0, -1) : `${indexedText(operation)}>`}`,
    );
  if (target) conditions.push(["instr(targets, ?)", targetChecksum(indexedText(target))]);
  if (ownOrActions)
    conditions.push([
      // Not EXISTS, which SQLite makes a join that it tries for each call.
      "(SELECT 1 FROM json_each(?) WHERE instr(names, '@' || value || '>'))",
      JSON.stringify(ownOrActions),
    ]);
  return conditions;
}

const PACKED_CALLS = `
  SELECT home, ${LISTED_NAMES}, NULL AS settled_by, NULL AS settled_as FROM (
    SELECT first_at, last_at, names, targets, home, ${LISTED_VALUES}
    FROM receipt_packs INDEXED BY receipt_packs_by_time CROSS JOIN json_each(calls))`;

/**
 * Packs overlap in time, so sorting their calls would open every pack. The matches in the latest packs
 * tell how far back the page can reach, and only what lies within that is sorted.
 */
async function queryPacks(database: D1Database, query: IndexQuery): Promise<IndexedReceipt[]> {
  const { action, outcome, limit } = query;
  if (action || (outcome && !PACKED_OUTCOMES.includes(outcome))) return [];
  const select = async (since: number, order: string, count: number): Promise<IndexedReceipt[]> => {
    const [where, ...values] = allOf([
      ...packConditions({ ...query, since }),
      ...conditionsOf({ ...query, since }),
      ...subjectConditions(query, (name) => name),
    ]);
    const statement = database.prepare(`${PACKED_CALLS} WHERE ${where} ORDER BY ${order} LIMIT ?`);
    return (await statement.bind(...values, count).all<IndexedReceipt>()).results;
  };
  const sampleSize = limit + PACK_SIZE;
  let { since } = query;
  // Estimated twice, since the first estimate may come only from quiet ledgers, whose packs reach back an hour.
  for (let round = 0; round < 2; round++) {
    const sample = await select(since, "last_at DESC", sampleSize);
    if (sample.length < sampleSize) return sample;
    since = newest(sample, limit).at(-1)?.at ?? since;
  }
  return select(since, NEWEST_FIRST, limit);
}

/** Newest first. */
export async function queryIndex(database: D1Database, query: IndexQuery): Promise<IndexedReceipt[]> {
  const found = await Promise.all([queryRows(database, query), queryPacks(database, query)]);
  return newest(found.flat(), query.limit);
}
