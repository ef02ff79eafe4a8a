import type { Batch, LedgerRecord } from "../../../kernel/ledger/follower.ts";
import type { Home } from "../../../kernel/model/ids.ts";
import { HOUR, MINUTE } from "../../../kernel/model/time.ts";
import { type CallCounts, countCalls, FLOOD } from "../model/outcome.ts";
import { indexRowOf, LISTED_NAMES, LISTED_VALUES, rowAsList } from "./index-rows.ts";
import { addPacksIf, belongsInPack, packsOf } from "./packs.ts";

export const COUNT_STEP = 5 * MINUTE;
/** Characters, at three bytes each under D1's 2 MB for a value. One row or pack alone always fits. */
const MAX_VALUE_LENGTH = 600_000;
/** Of one ledger in one hour. It keeps their row under 1 MB. */
const MAX_COUNTED_AGENTS = 5000;

/** The rows as JSON lists, each short enough to be bound. */
function asValues(rows: unknown[][]): string[] {
  const lists: string[][] = [];
  let room = 0;
  for (const text of rows.map((row) => JSON.stringify(row))) {
    if (text.length >= room) {
      lists.push([]);
      room = MAX_VALUE_LENGTH;
    }
    lists.at(-1)?.push(text);
    room -= text.length + 1;
  }
  return lists.map((list) => `[${list.join(",")}]`);
}

function countsOf(records: LedgerRecord[], step: number): (CallCounts & { at: number })[] {
  const steps = Map.groupBy(
    records,
    ({ receipt }) => Math.floor(Date.parse(receipt.recorded_at) / step) * step,
  );
  return [...steps].map(([at, within]) => {
    const counts = { at, allowed: 0, waiting: 0, blocked: 0 };
    for (const { receipt } of within) countCalls(counts, receipt);
    return counts;
  });
}

function agentCountsOf(records: LedgerRecord[]): [at: number, counts: unknown[]][] {
  const counted = [...Map.groupBy(records, ({ receipt }) => receipt.requester)]
    .flatMap(([agent, own]) => countsOf(own, HOUR).map((counts) => ({ agent, ...counts })))
    .filter(({ allowed, waiting, blocked }) => allowed + waiting + blocked > 0);
  return [...Map.groupBy(counted, ({ at }) => at)].map(([at, agents]) => [
    at,
    agents.map(({ agent, allowed, waiting, blocked }) => [agent, allowed, waiting, blocked]),
  ]);
}

function keyUsesOf(records: LedgerRecord[]): [keyId: string, at: number][] {
  const uses = records.flatMap(({ notes: { keyId }, receipt }): [string, number][] =>
    keyId ? [[keyId, Date.parse(receipt.requested_at)]] : [],
  );
  return [...new Map(uses.sort(([, a], [, b]) => a - b))];
}

/** By the unknown outcome that each settles. A corrected finding supersedes a finding, and names that outcome too. */
function settlementsOf(records: LedgerRecord[]): [id: string, { by: string; as: unknown }][] {
  const settling = records
    .map(({ receipt }) => receipt)
    .filter(({ supersedes, operation }) => supersedes && operation !== FLOOD);
  return [
    ...new Map(
      settling.map(({ id, operation, supersedes, details, execution_status }) =>
        operation === "gate.finding"
          ? [String(details?.receipt_id), { by: id, as: `found_${details?.found}` }]
          : [String(supersedes), { by: id, as: execution_status }],
      ),
    ),
  ];
}

// ?1 is the ledger and ?2 the batch's first position. A batch that does not begin where the index
// ends changes nothing, so repeating one whose answer was lost counts no call twice. An index
// that holds more than the ledger (?4) follows one that was restored from a backup, and goes back with it.
const SIZE = "coalesce((SELECT size FROM indexed_ledgers WHERE home = ?1), 0)";
const FOLLOWS_ON = `(${SIZE} = ?2 OR ${SIZE} > ?4)`;

const ADD_RECEIPTS = `
  INSERT OR REPLACE INTO receipts (home, ${LISTED_NAMES})
  SELECT ?1, ${LISTED_VALUES} FROM json_each(?3) WHERE ${FOLLOWS_ON}`;
const ADD_PACKS = addPacksIf(FOLLOWS_ON);
const ADD_COUNTS = `
  INSERT INTO call_counts
  SELECT value ->> 'at', value ->> 'allowed', value ->> 'waiting', value ->> 'blocked' FROM json_each(?3) WHERE ${FOLLOWS_ON}
  ON CONFLICT (at) DO UPDATE SET
    allowed = allowed + excluded.allowed, waiting = waiting + excluded.waiting, blocked = blocked + excluded.blocked`;
const ADD_AGENT_COUNTS = `
  INSERT INTO agent_counts SELECT value ->> 0, ?1, value -> 1 FROM json_each(?3) WHERE ${FOLLOWS_ON}
  ON CONFLICT (at, home) DO UPDATE SET counts = (
    SELECT json_group_array(json_array(agent, allowed, waiting, blocked)) FROM (
      SELECT value ->> 0 AS agent, sum(value ->> 1) AS allowed, sum(value ->> 2) AS waiting, sum(value ->> 3) AS blocked
      FROM (SELECT value FROM json_each(agent_counts.counts) UNION ALL SELECT value FROM json_each(excluded.counts))
      GROUP BY agent ORDER BY allowed + waiting + blocked DESC LIMIT ${MAX_COUNTED_AGENTS}))`;

// To the minute, or each busy key would cost a row in every batch.
export const NOTE_KEY_USES = `
  INSERT INTO key_uses SELECT value ->> 0, value ->> 1 FROM json_each(?1) WHERE true
  ON CONFLICT (key_id) DO UPDATE SET at = excluded.at WHERE excluded.at >= at + ${MINUTE}`;

// The upstream's own success outranks whatever a person finds later.
const RESOLVE = `
  UPDATE receipts INDEXED BY receipts_by_outcome SET outcome = 'resolved', (settled_by, settled_as) =
    (SELECT value ->> '$[1].by', value ->> '$[1].as' FROM json_each(?1) WHERE value ->> 0 = receipts.id)
  WHERE outcome <> 'succeeded' AND outcome IN ('unknown', 'resolved') AND settled_as IS NOT 'succeeded'
    AND id IN (SELECT value ->> 0 FROM json_each(?1))`;

const ADVANCE = `
  INSERT OR REPLACE INTO indexed_ledgers VALUES (?1, iif(${FOLLOWS_ON}, ?3, ${SIZE})) RETURNING size`;

export interface IndexBatch extends Batch {
  home: Home;
  from: number;
  ledgerSize: number;
  keptSince: number;
}

/** One transaction. Gives how many of the ledger's entries the index now holds, which is where to go on. */
export async function addToIndex(database: D1Database, batch: IndexBatch): Promise<number> {
  const { records, from, next, ledgerSize, keptSince } = batch;
  const home = String(batch.home);
  const rows = records.map((record) => indexRowOf(record, keptSince));
  const step = (query: string, value: string | number): D1PreparedStatement =>
    database.prepare(query).bind(home, from, value, ledgerSize);
  const ifAny = (query: string, list: unknown[]): D1PreparedStatement[] =>
    list.length > 0 ? [database.prepare(query).bind(JSON.stringify(list))] : [];
  const results = await database.batch<{ size: number }>([
    ...asValues(rows.filter((row) => !belongsInPack(row)).map(rowAsList)).map((some) =>
      step(ADD_RECEIPTS, some),
    ),
    ...asValues(packsOf(home, rows.filter(belongsInPack))).map((some) => step(ADD_PACKS, some)),
    step(ADD_COUNTS, JSON.stringify(countsOf(records, COUNT_STEP))),
    step(ADD_AGENT_COUNTS, JSON.stringify(agentCountsOf(records))),
    ...ifAny(NOTE_KEY_USES, keyUsesOf(records)),
    ...ifAny(RESOLVE, settlementsOf(records)),
    step(ADVANCE, next),
  ]);
  const size = results.at(-1)?.results[0]?.size;
  if (size === undefined) throw new Error("D1 did not say how far the index reaches.");
  return size;
}
