import { SECOND } from "../model/time.ts";
import type { AlarmJob } from "./alarm-jobs.ts";
import { type Clock, within } from "./clock.ts";

const PATIENCE = SECOND;

/**
 * For an alarm job that waits on something outside. An object has one alarm, so while one job hangs no
 * other runs again. This one is left to go on by itself, and is not started twice.
 */
export function backgroundJob<Scope extends { clock: Clock }>(
  job: (scope: Scope) => Promise<number | null>,
): AlarmJob<Scope> {
  let running: Promise<number | null> | null = null;
  return async (scope) => {
    const earlier = running;
    running = earlier ?? job(scope);
    const next = await within(scope.clock, earlier ? 0 : PATIENCE, running).catch((error) => {
      running = null;
      throw error;
    });
    if (next !== undefined) running = null;
    // Work that began in an earlier run has not seen what was committed since.
    return next === undefined || earlier ? scope.clock.now() + PATIENCE : next;
  };
}
