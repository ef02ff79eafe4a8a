import type { LedgerOwner } from "../../../kernel/ledger/follower.ts";
import { settingsOf } from "../../../kernel/model/policy/keys.ts";
import { DAY, HOUR } from "../../../kernel/model/time.ts";
import { metaValue } from "../../../kernel/runtime/meta.ts";
import { activityKeys } from "../policy-keys.ts";
import { CLEAR_PACKED, PACKS_A_CHUNK, TRIM_PACKS } from "./packs.ts";

/** D1 runs one statement at a time, so none may be long. */
const CHUNK = 5000;
/** The overview looks back 30 days. */
const AGENT_COUNTS_KEPT_FOR = 31 * DAY;
/** No row before this time has a target or a summary. */
const CLEARED_UNTIL = metaValue("index_cleared_until", 0);

const CLEAR_ROWS = `
  UPDATE receipts SET target = NULL, summary = NULL, subjects = NULL
  WHERE at >= ? AND at < ? AND coalesce(target, summary, subjects) IS NOT NULL`;

/** Clears one chunk, and returns the time up to which the texts are now cleared. */
export async function clearOldTexts(database: D1Database, from: number, before: number): Promise<number> {
  const chunkEnds = await database.batch<{ at: number }>([
    database
      .prepare("SELECT at FROM receipts WHERE at >= ? AND at < ? ORDER BY at LIMIT 1 OFFSET ?")
      .bind(from, before, CHUNK),
    database
      .prepare(
        "SELECT last_at AS at FROM receipt_packs WHERE last_at >= ? AND last_at < ? ORDER BY last_at LIMIT 1 OFFSET ?",
      )
      .bind(from, before, PACKS_A_CHUNK),
  ]);
  const until = Math.min(before, ...chunkEnds.flatMap(({ results }) => results.map(({ at }) => at + 1)));
  await database.batch([CLEAR_ROWS, CLEAR_PACKED].map((query) => database.prepare(query).bind(from, until)));
  return until;
}

/** An unknown outcome stays listed until somebody has checked it. */
async function dropOldRows(database: D1Database, before: number): Promise<boolean> {
  const { meta } = await database
    .prepare(
      `DELETE FROM receipts WHERE (at, home, position) IN
         (SELECT at, home, position FROM receipts WHERE at < ? AND outcome <> 'unknown' ORDER BY at LIMIT ?)`,
    )
    .bind(before, CHUNK)
    .run();
  return meta.changes >= CHUNK;
}

async function dropOldPacks(database: D1Database, before: number): Promise<boolean> {
  const { meta } = await database
    .prepare(
      "DELETE FROM receipt_packs WHERE rowid IN (SELECT rowid FROM receipt_packs WHERE last_at < ? LIMIT ?)",
    )
    .bind(before, PACKS_A_CHUNK)
    .run();
  if (meta.changes >= PACKS_A_CHUNK) return true;
  await database.prepare(TRIM_PACKS).bind(before).run();
  return false;
}

/** Drops one chunk. True when there may be more. */
export async function dropOldReceipts(database: D1Database, before: number): Promise<boolean> {
  return (await Promise.all([dropOldRows(database, before), dropOldPacks(database, before)])).includes(true);
}

/** Whole hours at a time, so at least as many as are added between two runs. */
async function dropOldAgentCounts(database: D1Database, before: number): Promise<void> {
  await database
    .prepare("DELETE FROM agent_counts WHERE at IN (SELECT at FROM agent_counts WHERE at < ? LIMIT ?)")
    .bind(before, CHUNK)
    .run();
}

/** Control does it for every ledger, since a shard with no traffic runs no alarm jobs. */
export async function ageIndex({ env, sql, clock, recentSnapshot }: LedgerOwner): Promise<number> {
  const { policy } = await recentSnapshot();
  const { searchable_for } = settingsOf(policy, activityKeys);
  const keptSince = clock.now() - policy.settings.retention.actions;
  const cleared = await clearOldTexts(env.DB, CLEARED_UNTIL.get(sql), keptSince);
  CLEARED_UNTIL.set(sql, cleared);
  await dropOldAgentCounts(env.DB, clock.now() - AGENT_COUNTS_KEPT_FOR);
  const more = (await dropOldReceipts(env.DB, clock.now() - searchable_for)) || cleared < keptSince;
  return clock.now() + (more ? 0 : HOUR);
}
