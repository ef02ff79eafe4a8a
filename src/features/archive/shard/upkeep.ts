import { SOONEST_ARCHIVING } from "../../../kernel/model/policy/schema/retention.ts";
import { HOUR, MINUTE, SECOND, timestamp } from "../../../kernel/model/time.ts";
import type { AlarmJob } from "../../../kernel/runtime/alarm-jobs.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import type { Mutex } from "../../../kernel/runtime/mutex.ts";
import { RECORDED } from "../../../kernel/shard/checkpoints.ts";
import type { ShardScope } from "../../../kernel/shard/scope.ts";
import { fullness } from "../../../kernel/shard/storage.ts";
import { sealSegment } from "../sealing.ts";
import { finishErasure } from "./erasure.ts";
import { pruneArchive, pruneShard, sweepHeld } from "./retention.ts";

const UNDER_TRAFFIC = MINUTE;
const WHEN_IDLE = HOUR;
const AFTER_FAULT = 10 * SECOND;
/** Other alarm jobs wait for this one. If R2 is slow, it continues in the background after this long. */
const MAX_BLOCKING = 5 * SECOND;
const STEPS_A_ROUND = 50;
const HURRY_FROM = 0.5;

interface Pace {
  /** No round starts before this, however often the alarm fires. */
  notBefore: number;
  wakeAt: number;
  isRunning: boolean;
}

/** Each task does one step, and says whether there may be more. */
async function tasksOf(shard: ShardScope): Promise<Record<string, () => Promise<boolean>>> {
  const { settings } = (await shard.lease.recent()).policy;
  const ago = (milliseconds: number): string => timestamp(shard.clock.now() - milliseconds);
  const archiveAfter = fullness(shard) >= HURRY_FROM ? SOONEST_ARCHIVING : settings.retention.archive_after;
  return {
    erase: () => finishErasure(shard),
    prune: () => pruneShard(shard, settings),
    archive: () =>
      sealSegment(shard, { recordedBy: ago(archiveAfter), within: RECORDED.get(shard.sql).size }),
    pruneArchive: () => pruneArchive(shard, ago(settings.retention.actions)),
    sweepHeld: () => sweepHeld(shard),
  };
}

/** Gives the time until the next round is needed. A task that fails holds up no other. */
async function round(shard: ShardScope, mutex: Mutex): Promise<number> {
  let wait = WHEN_IDLE;
  for (const [name, step] of Object.entries(await tasksOf(shard))) {
    try {
      let steps = 0;
      while (steps < STEPS_A_ROUND && (await mutex.run(step))) steps++;
      if (steps === STEPS_A_ROUND) wait = 0;
    } catch (error) {
      logFault(`upkeep.${name}`, error);
      wait = Math.min(wait, AFTER_FAULT);
    }
  }
  return fullness(shard) >= HURRY_FROM ? Math.min(wait, UNDER_TRAFFIC) : wait;
}

async function pacedRound(shard: ShardScope, mutex: Mutex, pace: Pace): Promise<void> {
  pace.isRunning = true;
  const wait = await round(shard, mutex).catch((error) => {
    logFault("upkeep", error);
    return AFTER_FAULT;
  });
  const now = shard.clock.now();
  pace.notBefore = now + Math.min(wait, UNDER_TRAFFIC);
  pace.wakeAt = now + wait;
  pace.isRunning = false;
}

/** Archiving, retention and unfinished erasures. */
export function upkeepJob(mutex: Mutex): AlarmJob<ShardScope> {
  const pace: Pace = { notBefore: 0, wakeAt: 0, isRunning: false };
  return async (shard) => {
    const { clock, ledger } = shard;
    if (!ledger.isOpen) return null;
    if (!pace.isRunning && clock.now() >= pace.notBefore)
      await within(clock, MAX_BLOCKING, pacedRound(shard, mutex, pace));
    // What was written since the last round, such as an erasure, is handled in the earliest next round.
    else if (!pace.isRunning) return pace.notBefore;
    return pace.isRunning ? clock.now() + SECOND : pace.wakeAt;
  };
}
