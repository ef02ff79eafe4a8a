import type { Batch, LedgerRecord } from "../../../kernel/ledger/follower.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { Home } from "../../../kernel/model/ids.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { HOUR, MINUTE } from "../../../kernel/model/time.ts";
import { type CallCounts, countCalls, FLOOD, searchOutcomeOf } from "../model/outcome.ts";

export const COUNT_STEP = 5 * MINUTE;
const MAX_TEXT = 140;
/** Characters, at three bytes each under D1's 2 MB for a value. A row has 100 subjects at most, so one always fits. */
const MAX_VALUE_LENGTH = 600_000;

/** A text as the index holds it. A long one keeps its start to be shown, and a hash to be found by. */
export function indexedText(text: string): string {
  const whole = text.toWellFormed();
  if (whole.length <= MAX_TEXT) return whole;
  return `${whole.slice(0, MAX_TEXT).toWellFormed()}… #${hashBytes(whole).slice(-16)}`;
}

function recordedAt({ receipt }: LedgerRecord): number {
  return Date.parse(receipt.recorded_at);
}

function subjectsOf({ subjects = [] }: CallNotes): string | null {
  if (subjects.length < 2 && (subjects[0]?.amount ?? "0") === "0") return null;
  return JSON.stringify(
    subjects.map(({ operation, target, amount, currency, decimals }) => ({
      operation: indexedText(operation),
      target: target && indexedText(target),
      amount,
      currency,
      decimals,
    })),
  );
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
    subjectsOf(notes),
  ];
}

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
  const steps = Map.groupBy(records, (record) => Math.floor(recordedAt(record) / step) * step);
  return [...steps].map(([at, within]) => {
    const counts = { at, allowed: 0, waiting: 0, blocked: 0 };
    for (const { receipt } of within) countCalls(counts, receipt);
    return counts;
  });
}

function agentCountsOf(records: LedgerRecord[]): (CallCounts & { agent: string })[] {
  return [...Map.groupBy(records, ({ receipt }) => receipt.requester)]
    .flatMap(([agent, own]) => countsOf(own, HOUR).map((counts) => ({ agent, ...counts })))
    .filter(({ allowed, waiting, blocked }) => allowed + waiting + blocked > 0);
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
  INSERT OR REPLACE INTO receipts
  SELECT value ->> 0, ?1, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6,
    value ->> 7, value ->> 8, value ->> 9, value ->> 10, value ->> 11, NULL, NULL
  FROM json_each(?3) WHERE ${FOLLOWS_ON}`;
const ADD_COUNTS = `
  INSERT INTO call_counts
  SELECT value ->> 'at', value ->> 'allowed', value ->> 'waiting', value ->> 'blocked' FROM json_each(?3) WHERE ${FOLLOWS_ON}
  ON CONFLICT (at) DO UPDATE SET
    allowed = allowed + excluded.allowed, waiting = waiting + excluded.waiting, blocked = blocked + excluded.blocked`;
const ADD_AGENT_COUNTS = `
  INSERT INTO agent_counts
  SELECT value ->> 'at', value ->> 'agent', value ->> 'allowed', value ->> 'waiting', value ->> 'blocked'
  FROM json_each(?3) WHERE ${FOLLOWS_ON}
  ON CONFLICT (at, agent) DO UPDATE SET
    allowed = allowed + excluded.allowed, waiting = waiting + excluded.waiting, blocked = blocked + excluded.blocked`;

const NOTE_KEY_USES = `
  INSERT INTO key_uses SELECT value ->> 0, value ->> 1 FROM json_each(?1) WHERE true
  ON CONFLICT (key_id) DO UPDATE SET at = max(at, excluded.at)`;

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
  /** Earlier receipts are past their retention, even if their ledger has yet to clear their notes. */
  keptSince: number;
}

/** One transaction. Gives how many of the ledger's entries the index now holds, which is where to go on. */
export async function addToIndex(database: D1Database, batch: IndexBatch): Promise<number> {
  const { records, from, next, ledgerSize, keptSince } = batch;
  const step = (query: string, value: string | number): D1PreparedStatement =>
    database.prepare(query).bind(String(batch.home), from, value, ledgerSize);
  const ifAny = (query: string, rows: unknown[]): D1PreparedStatement[] =>
    rows.length > 0 ? [database.prepare(query).bind(JSON.stringify(rows))] : [];
  const results = await database.batch<{ size: number }>([
    ...asValues(records.map((record) => rowOf(record, keptSince))).map((rows) => step(ADD_RECEIPTS, rows)),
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
