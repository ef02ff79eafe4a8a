import type { ControlScope } from "../../../kernel/control/scope.ts";
import { metaValue } from "../../../kernel/runtime/meta.ts";
import { askShard } from "../../../kernel/runtime/stubs.ts";
import { restartIndexing } from "./indexing.ts";
import { PACKS_A_CHUNK } from "./packs.ts";

/** D1 gives a statement 30 s, and runs one at a time. */
const CHUNK = 5000;
/** An invocation may make 1,000 queries. */
const CHUNKS_A_RUN = 50;
const TABLES = [
  { table: "receipts", key: "at, home, position", size: CHUNK },
  { table: "receipt_packs", key: "rowid", size: PACKS_A_CHUNK },
  { table: "call_counts", key: "at", size: CHUNK },
  { table: "agent_counts", key: "at, home", size: CHUNK },
];

/** The rebuild that the ledgers have yet to begin, by the epoch at which it was asked for. */
export const REBUILD = metaValue<{ epoch: number; isEmptied: boolean } | null>("index_rebuild", null);

/** False when there is more to delete. */
async function emptyIndex(database: D1Database): Promise<boolean> {
  let chunks = 0;
  for (const { table, key, size } of TABLES) {
    const chunk = database.prepare(
      `DELETE FROM ${table} WHERE (${key}) IN (SELECT ${key} FROM ${table} LIMIT ${size})`,
    );
    while ((await chunk.run()).meta.changes >= size) if (++chunks >= CHUNKS_A_RUN) return false;
  }
  // The ledgers have gone on adding. Their receipts will be replaced, but their counts would be added to.
  await database.batch(
    ["call_counts", "agent_counts", "indexed_ledgers"].map((table) =>
      database.prepare(`DELETE FROM ${table}`),
    ),
  );
  return true;
}

/** Empties the index, then has every ledger fill it again. Each step can be repeated after a crash. */
export async function advanceRebuild(control: ControlScope): Promise<number | null> {
  const { sql, env, clock, stubs } = control;
  const rebuild = REBUILD.get(sql);
  if (!rebuild) return null;
  const isLatest = (): boolean => REBUILD.get(sql)?.epoch === rebuild.epoch;
  if (!rebuild.isEmptied) {
    if (!(await emptyIndex(env.DB)) || !isLatest()) return clock.now();
    control.commit(() => {
      REBUILD.set(sql, { ...rebuild, isEmptied: true });
      restartIndexing(sql);
    });
  }
  const { shards, floor: epoch } = control.snapshot;
  await Promise.all(shards.map((shard) => askShard(stubs, { shard, epoch }, "restartIndexing", null)));
  if (isLatest()) REBUILD.set(sql, null);
  return null;
}
