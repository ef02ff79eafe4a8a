import type { Follower } from "../ledger/follower.ts";
import { SECOND } from "../model/time.ts";
import { within } from "./host.ts";
import type { Sql } from "./sql.ts";

const PATIENCE = SECOND;

/**
 * A chore that waits on something outside. An object has one alarm, so while one chore hangs no other
 * runs again. This one is left to go on by itself, and is not started twice.
 */
export function backgroundJob(
  chore: (follower: Follower) => Promise<number | null>,
): (follower: Follower) => Promise<number | null> {
  const running = new WeakMap<Sql, Promise<number | null>>();
  return async (follower) => {
    const { sql, clock } = follower;
    const earlier = running.get(sql);
    const work = earlier ?? chore(follower);
    running.set(sql, work);
    const next = await within(clock, earlier ? 0 : PATIENCE, work).catch((error) => {
      running.delete(sql);
      throw error;
    });
    if (next !== undefined) running.delete(sql);
    // Work that began in an earlier run has not seen what was committed since.
    return next === undefined || earlier ? clock.now() + PATIENCE : next;
  };
}
