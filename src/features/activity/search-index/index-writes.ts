import type { Batch, LedgerRecord } from "../../../kernel/ledger/follower.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { Home } from "../../../kernel/model/ids.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import { type CallCounts, countCalls, FLOOD, searchOutcomeOf } from "../model/outcome.ts";

export const COUNT_STEP = 5 * MINUTE;
/** 500 rows with three such texts, each character escaped to six bytes, stay under D1's 2 MB for a value. */
const MAX_TEXT = 140;

/** A text as the index holds it. A long one keeps its start to be shown, and a hash to be found by. */
export function indexedText(text: string): string {
  const whole = text.toWellFormed();
  if (whole.length <= MAX_TEXT) return whole;
  return `${whole.slice(0, MAX_TEXT).toWellFormed()}… #${hashBytes(whole).slice(-16)}`;
}

function recordedAt({ receipt }: LedgerRecord): number {
  return Date.parse(receipt.recorded_at);
}

function rowOf(record: LedgerRecord, keptSince: number): unknown[] {
  const { position, receipt } = record;
  const notes = recordedAt(record) >= keptSince ? record.notes : {};
  return [
    recordedAt(record),
    position,
    receipt.id,
    receipt.requester,
    receipt.operation && indexedText(receipt.operation),
    searchOutcomeOf(receipt),
    receipt.refusal,
    receipt.action_id,
    receipt.details?.observed,
    notes.target && indexedText(notes.target),
    notes.summary && shorten(notes.summary, MAX_TEXT).toWellFormed(),
  ];
}

function countsOf(records: LedgerRecord[]): (CallCounts & { at: number })[] {
  const steps = Map.groupBy(records, (record) => Math.floor(recordedAt(record) / COUNT_STEP) * COUNT_STEP);
  return [...steps].map(([at, within]) => {
    const counts = { at, allowed: 0, waiting: 0, blocked: 0 };
    for (const { receipt } of within) countCalls(counts, receipt);
    return counts;
  });
}

// ?1 is the ledger and ?2 the batch's first position. A batch that does not begin where the index
// ends changes nothing, so repeating one whose answer was lost counts no call twice. An index
// that holds more than the ledger (?4) follows one that was restored from a backup, and goes back with it.
const SIZE = "coalesce((SELECT size FROM indexed_ledgers WHERE home = ?1), 0)";
const FOLLOWS_ON = `(${SIZE} = ?2 OR ${SIZE} > ?4)`;

const ADD_RECEIPTS = `
  INSERT OR REPLACE INTO receipts
  SELECT value ->> 0, ?1, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6,
    value ->> 7, value ->> 8, value ->> 9, value ->> 10
  FROM json_each(?3) WHERE ${FOLLOWS_ON}`;
const ADD_COUNTS = `
  INSERT INTO call_counts
  SELECT value ->> 'at', value ->> 'allowed', value ->> 'waiting', value ->> 'blocked' FROM json_each(?3) WHERE ${FOLLOWS_ON}
  ON CONFLICT (at) DO UPDATE SET
    allowed = allowed + excluded.allowed, waiting = waiting + excluded.waiting, blocked = blocked + excluded.blocked`;
const RESOLVE = `
  UPDATE receipts INDEXED BY receipts_by_outcome SET outcome = 'resolved'
  WHERE outcome <> 'succeeded' AND outcome = 'unknown' AND id IN (SELECT value FROM json_each(?1))`;
const ADVANCE = `
  INSERT OR REPLACE INTO indexed_ledgers VALUES (?1, iif(${FOLLOWS_ON}, ?3, ${SIZE})) RETURNING size`;

export interface IndexBatch extends Batch {
  home: Home;
  from: number;
  ledgerSize: number;
  /** Earlier receipts are past their retention, even if their ledger has yet to clear their notes. */
  keptSince: number;
}

/** One transaction. Gives how many of the ledger's entries the index now holds, which is where to go on. */
export async function addToIndex(database: D1Database, batch: IndexBatch): Promise<number> {
  const { records, from, next, ledgerSize, keptSince } = batch;
  const step = (query: string, value: string | number): D1PreparedStatement =>
    database.prepare(query).bind(String(batch.home), from, value, ledgerSize);
  const superseded = records.flatMap(({ receipt }) =>
    receipt.operation === FLOOD ? [] : (receipt.supersedes ?? []),
  );
  const results = await database.batch<{ size: number }>([
    step(ADD_RECEIPTS, JSON.stringify(records.map((record) => rowOf(record, keptSince)))),
    step(ADD_COUNTS, JSON.stringify(countsOf(records))),
    ...(superseded.length > 0 ? [database.prepare(RESOLVE).bind(JSON.stringify(superseded))] : []),
    step(ADVANCE, next),
  ]);
  const size = results.at(-1)?.results[0]?.size;
  if (size === undefined) throw new Error("D1 did not say how far the index reaches.");
  return size;
}
