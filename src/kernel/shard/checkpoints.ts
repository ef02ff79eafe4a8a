import { NOTHING_RECORDED } from "../control/restore/marks.ts";
import { checkpointAt, subtreeRoots } from "../ledger/tree.ts";
import { consistencySpans } from "../model/ledger/merkle.ts";
import { SECOND } from "../model/time.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import { within } from "../runtime/clock.ts";
import { metaValue } from "../runtime/meta.ts";
import { askControl } from "../runtime/stubs.ts";
import { reportIfBehind } from "./behind.ts";
import type { ShardScope } from "./scope.ts";

/** Under traffic. It bounds both Control's load and the time in which a restore cannot be seen. */
const CHECKPOINT_EVERY = 2 * SECOND;
const ANSWER_WITHIN = 3 * SECOND;
const WHILE_RESTORED = 60 * SECOND;

/** What Control last said that it has recorded. The ledger has grown from it. */
export const RECORDED = metaValue("recorded_checkpoint", NOTHING_RECORDED);

/** False when the shard turns out to have been restored. */
async function offer(shard: ShardScope): Promise<boolean> {
  const { sql, ledger, stubs, home } = shard;
  const after = RECORDED.get(sql);
  const { size, head } = ledger.head();
  const checkpoint = await checkpointAt(shard, size);
  const proof = await subtreeRoots(shard, consistencySpans(after.size, size));
  const recorded = await askControl(stubs, "recordCheckpoint", {
    shard: home,
    after,
    checkpoint,
    head,
    proof,
  });
  if (await reportIfBehind(shard, recorded)) return false;
  RECORDED.set(sql, { generation: recorded.generation, size: recorded.size, head: recorded.head });
  return true;
}

/** Has Control record the ledger up to `size`, so that no checkpoint is shown whose loss would go unseen. */
export async function recordUpTo(shard: ShardScope, size: number): Promise<boolean> {
  // The first offer may only learn what Control has by now.
  for (let offers = 0; offers < 2 && RECORDED.get(shard.sql).size < size; offers++) {
    const extended = await within(shard.clock, ANSWER_WITHIN, offer(shard));
    if (extended === undefined) throw new Error("Control did not record the checkpoint in time.");
    if (!extended) return false;
  }
  return true;
}

export function checkpointJob(): AlarmJob<ShardScope> {
  let offeredAt = 0;
  return async (shard) => {
    const { ledger, clock, sql } = shard;
    const isRecorded = (): boolean => !ledger.isOpen || RECORDED.get(sql).size >= ledger.head().size;
    if (isRecorded()) return null;
    const due = offeredAt + CHECKPOINT_EVERY;
    if (clock.now() < due) return due;
    offeredAt = clock.now();
    if (!(await recordUpTo(shard, ledger.head().size))) return clock.now() + WHILE_RESTORED;
    return isRecorded() ? null : clock.now() + CHECKPOINT_EVERY;
  };
}
