import { exportLine, type Kept, type Segment } from "../../../kernel/ledger/archive.ts";
import { type LedgerRow, recordedAt } from "../../../kernel/ledger/ledger.ts";
import { BLOCK, builtSize } from "../../../kernel/ledger/tree.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { RECORDED } from "../../../kernel/shard/checkpoints.ts";
import type { ShardScope } from "../../../kernel/shard/scope.ts";

/** Named by hash as well as position, so that a restored shard never overwrites the history that it lost. */
function objectName({ ledger }: ShardScope, position: number, hashed: LedgerRow): string {
  const tag = JSON.parse(hashed.entry).current_hash.slice(-16);
  return `${ledger.head().ledger}/${String(position).padStart(12, "0")}-${tag}`;
}

/** It depends only on the segment's first row, so that a copy left by a crash can be found and overwritten. */
export function keptKey(shard: ShardScope, first: LedgerRow): string {
  return `kept/${objectName(shard, first.position, first)}.json`;
}

function keptOf({ id, receipt, action, notes }: LedgerRow): Kept[] {
  if (action === null && notes === null) return [];
  const { action_id, recorded_at }: Receipt = JSON.parse(receipt);
  return [{ id, action, notes, actionId: action_id, recordedAt: recorded_at }];
}

function oldestOf(kept: Kept[]): string | null {
  return kept.map((one) => one.recordedAt).sort()[0] ?? null;
}

async function putAndCheck({ env }: ShardScope, key: string, text: string): Promise<void> {
  await env.BUCKET.put(key, text);
  const stored = await (await env.BUCKET.get(key))?.text();
  if (stored !== text) throw new Error(`R2 did not give back ${key} as it was written.`);
}

function storeKept(shard: ShardScope, key: string, kept: Kept[]): Promise<void> {
  return kept.length > 0 ? putAndCheck(shard, key, JSON.stringify(kept)) : shard.env.BUCKET.delete(key);
}

/** The rows of the next segment, if they are due. */
function dueRows({ sql, ledger }: ShardScope, recordedBy: string): LedgerRow[] {
  const start = ledger.archive.end();
  const blockEnd = start - (start % BLOCK) + BLOCK;
  // The block of the last recorded entry stays, so that checkpoints and restore checks never need R2.
  if (blockEnd >= RECORDED.get(sql).size || blockEnd > builtSize(sql)) return [];
  const [last] = ledger.rows(blockEnd - 1, 1);
  return last && recordedAt(last) <= recordedBy ? ledger.rows(start, blockEnd - start) : [];
}

/** Moves the oldest entries to R2. False when none are due. */
export async function sealSegment(shard: ShardScope, recordedBy: string): Promise<boolean> {
  const rows = dueRows(shard, recordedBy);
  const [first, last] = [rows[0], rows.at(-1)];
  if (!first || !last) return false;
  const text = rows.map(exportLine).join("");
  const kept = rows.flatMap(keptOf);
  const ids = rows.map(({ id }) => id).sort();
  const segment: Segment = {
    start: first.position,
    until: last.position + 1,
    key: `ledger/${objectName(shard, first.position, last)}.jsonl`,
    hash: hashBytes(text),
    lowest_id: ids[0] ?? "",
    highest_id: ids.at(-1) ?? "",
    newest_at: rows.map(recordedAt).sort().at(-1) ?? "",
    kept_key: keptKey(shard, first),
    kept_since: oldestOf(kept),
  };

  // A crash in or after either write leaves every row here, and the next run writes the objects again.
  await putAndCheck(shard, segment.key, text);
  await storeKept(shard, segment.kept_key, kept);

  // One transaction: each entry is at all times either a row or in a listed segment.
  const { sql } = shard;
  await shard.commit(() => {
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
  shard: ShardScope,
  segment: Segment,
  isDropped: (kept: Kept) => boolean,
): Promise<void> {
  const kept = (await shard.ledger.archive.kept(segment)).filter((one) => !isDropped(one));
  await storeKept(shard, segment.kept_key, kept);
  await shard.commit(() => {
    shard.sql.run("UPDATE segments SET kept_since = ? WHERE start = ?", oldestOf(kept), segment.start);
    if (kept.length === 0) shard.sql.run("DELETE FROM segment_actions WHERE start = ?", segment.start);
  });
}
