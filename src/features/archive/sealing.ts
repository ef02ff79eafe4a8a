import { exportLine, type Kept, type Segment } from "../../kernel/ledger/archive.ts";
import type { LedgerOwner } from "../../kernel/ledger/follower.ts";
import { type LedgerRow, recordedAt } from "../../kernel/ledger/ledger.ts";
import { BLOCK, builtSize } from "../../kernel/ledger/tree.ts";
import { hashBytes } from "../../kernel/model/hash.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";

/** Which segments keep something of which action, so that erasing one reads no others. */
export const SEGMENT_ACTIONS_TABLE =
  "CREATE TABLE segment_actions (start INTEGER NOT NULL, action_id TEXT NOT NULL, PRIMARY KEY (start, action_id)) WITHOUT ROWID";

/** Which entries may move to R2. */
export interface Due {
  recordedBy: string;
  /** The block of the last of this many entries stays, so that checkpoints and restore checks never need R2. */
  within: number;
}

/** Named by hash as well as position, so that a restored object never overwrites the history that it lost. */
function objectName({ ledger }: LedgerOwner, position: number, hashed: LedgerRow): string {
  const tag = JSON.parse(hashed.entry).current_hash.slice(-16);
  return `${ledger.head().ledger}/${String(position).padStart(12, "0")}-${tag}`;
}

/** It depends only on the segment's first row, so that a copy left by a crash can be found and overwritten. */
export function keptKey(owner: LedgerOwner, first: LedgerRow): string {
  return `kept/${objectName(owner, first.position, first)}.json`;
}

function keptOf({ id, receipt, action, notes }: LedgerRow): Kept[] {
  if (action === null && notes === null) return [];
  const { action_id, recorded_at }: Receipt = JSON.parse(receipt);
  return [{ id, action, notes, actionId: action_id, recordedAt: recorded_at }];
}

function oldestOf(kept: Kept[]): string | null {
  return kept.map((one) => one.recordedAt).sort()[0] ?? null;
}

async function putAndCheck({ env }: LedgerOwner, key: string, text: string): Promise<void> {
  // A bucket lock refuses a second put, as after a crash. What counts is what R2 then holds.
  const cause: unknown = await env.BUCKET.put(key, text).then(
    () => undefined,
    (error) => error,
  );
  const stored = await (await env.BUCKET.get(key))?.text();
  if (stored !== text) throw new Error(`R2 did not give back ${key} as it was written.`, { cause });
}

export function storeKept(owner: LedgerOwner, key: string, kept: Kept[]): Promise<void> {
  return kept.length > 0 ? putAndCheck(owner, key, JSON.stringify(kept)) : owner.env.BUCKET.delete(key);
}

/** The rows of the next segment, if they are due. */
function dueRows({ sql, ledger }: LedgerOwner, { recordedBy, within }: Due): LedgerRow[] {
  const start = ledger.archive.end();
  const blockEnd = start - (start % BLOCK) + BLOCK;
  if (blockEnd >= within || blockEnd > builtSize(sql)) return [];
  const [last] = ledger.rows(blockEnd - 1, 1);
  return last && recordedAt(last) <= recordedBy ? ledger.rows(start, blockEnd - start) : [];
}

/** Moves the oldest entries to R2. False when none are due. */
export async function sealSegment(owner: LedgerOwner, due: Due): Promise<boolean> {
  const rows = dueRows(owner, due);
  const [first, last] = [rows[0], rows.at(-1)];
  if (!first || !last) return false;
  const text = rows.map(exportLine).join("");
  const kept = rows.flatMap(keptOf);
  const ids = rows.map(({ id }) => id).sort();
  const segment: Segment = {
    start: first.position,
    until: last.position + 1,
    key: `ledger/${objectName(owner, first.position, last)}.jsonl`,
    hash: hashBytes(text),
    lowest_id: ids[0] ?? "",
    highest_id: ids.at(-1) ?? "",
    newest_at: rows.map(recordedAt).sort().at(-1) ?? "",
    kept_key: keptKey(owner, first),
    kept_since: oldestOf(kept),
  };

  // A crash in or after either write leaves every row here, and the next run writes the objects again.
  await putAndCheck(owner, segment.key, text);
  await storeKept(owner, segment.kept_key, kept);

  // One transaction: each entry is at all times either a row or in a listed segment.
  const { sql } = owner;
  await owner.commit(() => {
    const columns = Object.keys(segment);
    sql.run(
      `INSERT INTO segments (${columns}) VALUES (${columns.map(() => "?")})`,
      ...Object.values(segment),
    );
    for (const actionId of new Set(kept.flatMap((one) => one.actionId ?? []))) {
      sql.run("INSERT INTO segment_actions VALUES (?, ?)", segment.start, actionId);
    }
    sql.run("DELETE FROM entries WHERE position < ?", segment.until);
  });
  return true;
}

/** Takes some of what is kept out of a segment. A crash before the commit only repeats it. */
export async function dropKept(
  owner: LedgerOwner,
  segment: Segment,
  isDropped: (kept: Kept) => boolean,
  beforeDropping?: (dropped: Kept[]) => void,
): Promise<void> {
  const all = await owner.ledger.archive.kept(segment);
  beforeDropping?.(all.filter(isDropped));
  const kept = all.filter((one) => !isDropped(one));
  await storeKept(owner, segment.kept_key, kept);
  await owner.commit(() => {
    owner.sql.run("UPDATE segments SET kept_since = ? WHERE start = ?", oldestOf(kept), segment.start);
    if (kept.length === 0) owner.sql.run("DELETE FROM segment_actions WHERE start = ?", segment.start);
  });
}
