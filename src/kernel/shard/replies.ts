import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import { SECOND } from "../model/time.ts";
import { within } from "../runtime/clock.ts";
import { logFault } from "../runtime/log.ts";
import type { Schema, SqlValue } from "../runtime/sql.ts";
import { ALLOWED_KEY_LIFE, pruneRuns } from "./runs.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { fullness } from "./storage.ts";

/** A larger reply goes to R2. So does every reply once the shard is this full, so that replies never stop calls. */
const MAX_INLINE_REPLY = 16 * 1024;
const INLINE_UNTIL_FULLNESS = 0.25;
const BATCH = 500;

export const repliesSchema: Schema = {
  name: "replies",
  steps: [
    "CREATE TABLE replies (receipt_id TEXT PRIMARY KEY, action_id TEXT, ends_at INTEGER NOT NULL, sealed BLOB)",
    "CREATE INDEX replies_by_end ON replies (ends_at)",
    "CREATE INDEX replies_by_action ON replies (action_id) WHERE action_id IS NOT NULL",
  ],
};

/** An upstream's reply, encrypted by the Worker. */
export interface SealedReply {
  sealed: Uint8Array | null;
  keepFor: number;
}

export function replyKey(receiptId: string): string {
  return `replies/${receiptId}`;
}

export function goesToBucket(shard: ShardScope, reply: SealedReply | undefined): boolean {
  if (!reply?.sealed) return false;
  return reply.sealed.byteLength > MAX_INLINE_REPLY || fullness(shard) >= INLINE_UNTIL_FULLNESS;
}

/**
 * Moves a reply to R2. Its row is written first, so that a crash leaves no
 * object that would never be deleted. A reply that cannot be stored is not kept.
 */
export async function placeReply(
  shard: ShardScope,
  id: string,
  reply: SealedReply,
): Promise<SealedReply | undefined> {
  const { sealed } = reply;
  if (!sealed) return reply;
  const attempt = shard.attempts.find(id);
  if (!attempt) return undefined;
  await shard.commit(() => saveReply(shard, attempt.trace.receipt, { ...reply, sealed: null }));
  await within(shard.clock, 5 * SECOND, shard.env.BUCKET.put(replyKey(id), sealed)).catch((error) =>
    logFault("reply", error),
  );
  return undefined;
}

export function saveReply(
  { sql, clock }: ShardScope,
  { id, action_id }: ReceiptDraft,
  { sealed, keepFor }: SealedReply,
): void {
  sql.run(
    "INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)",
    id,
    action_id ?? null,
    clock.now() + keepFor,
    sealed,
  );
}

export function findReply(
  { sql, now }: LeasedShard,
  receiptId: string,
): { sealed: Uint8Array | null } | undefined {
  const [row] = sql.all<{ sealed: ArrayBuffer | null }>(
    "SELECT sealed FROM replies WHERE receipt_id = ? AND ends_at > ?",
    receiptId,
    now,
  );
  return row && { sealed: row.sealed && new Uint8Array(row.sealed) };
}

async function deleteReplies(shard: ShardScope, where: string, ...values: SqlValue[]): Promise<void> {
  const { sql, env } = shard;
  const rows = sql.all<{ id: string; isObject: number }>(
    `SELECT receipt_id AS id, sealed IS NULL AS isObject FROM replies WHERE ${where}`,
    ...values,
  );
  const keys = rows.filter(({ isObject }) => isObject).map(({ id }) => replyKey(id));
  for (let from = 0; from < keys.length; from += BATCH)
    await env.BUCKET.delete(keys.slice(from, from + BATCH));
  if (rows.length > 0)
    await shard.commit(() => {
      for (const { id } of rows) sql.run("DELETE FROM replies WHERE receipt_id = ?", id);
    });
}

/** Deletes the replies of an action and of some receipts. Idempotent. */
export function eraseReplies(
  shard: ShardScope,
  actionId: string | null,
  receiptIds: string[],
): Promise<void> {
  return deleteReplies(
    shard,
    "action_id = ? OR receipt_id IN (SELECT value FROM json_each(?))",
    actionId,
    JSON.stringify(receiptIds),
  );
}

/** Deletes the replies, and the keys of allowed calls, whose time is up. */
export async function pruneRetries(shard: ShardScope): Promise<number | null> {
  const { sql, clock } = shard;
  await deleteReplies(shard, "ends_at <= ? LIMIT ?", clock.now(), BATCH);
  const next = (): number | null =>
    sql.all<{ at: number | null }>(
      `SELECT min(at) AS at FROM (SELECT min(ends_at) AS at FROM replies UNION ALL SELECT min(ran_at) + ? FROM runs WHERE is_allowed = 1)`,
      ALLOWED_KEY_LIFE,
    )[0]?.at ?? null;
  const due = next();
  if (due === null || due > clock.now()) return due;
  await shard.commit(() => pruneRuns(sql, clock.now() - ALLOWED_KEY_LIFE, BATCH, true));
  return next();
}
