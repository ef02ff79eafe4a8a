import { HOUR } from "../../../core/time.ts";
import { unhurried } from "../../activity/unhurried.ts";

/** D1 runs one statement at a time, so none may be long. */
const CHUNK = 5000;

/** An unknown outcome stays listed until somebody has checked it. True when there may be more. */
async function dropOldReceipts(database: D1Database, before: number): Promise<boolean> {
  const { meta } = await database
    .prepare(
      `DELETE FROM receipts WHERE (at, home, position) IN
         (SELECT at, home, position FROM receipts WHERE at < ? AND outcome <> 'unknown' ORDER BY at LIMIT ?)`,
    )
    .bind(before, CHUNK)
    .run();
  return meta.changes >= CHUNK;
}

/** Control does it for every ledger, since a shard with no traffic runs no chores. */
export const ageIndex = unhurried(async ({ env, clock, recentDirectory }) => {
  const { searchable_for } = (await recentDirectory()).policy.settings;
  const more = await dropOldReceipts(env.DB, clock.now() - searchable_for);
  return clock.now() + (more ? 0 : HOUR);
});
