import { SECOND } from "../../core/time.ts";
import type { Arrival } from "../../gate/visit.ts";
import type { Directory } from "../../state/directory.ts";
import { sleep } from "../../state/host.ts";

const RELOAD_EVERY = SECOND;
const reloadedAt = new WeakMap<Arrival["cache"], number>();

/**
 * A newer directory, for a caller who has proved nothing yet. However many ask, an isolate troubles
 * Control once a second: the others wait for that reload.
 */
export async function directoryForStranger({ cache, clock }: Arrival): Promise<Directory> {
  const isDue = (): boolean => clock.now() - (reloadedAt.get(cache) ?? 0) >= RELOAD_EVERY;
  if (!isDue()) await sleep(clock, RELOAD_EVERY);
  if (!isDue()) return cache.current;
  reloadedAt.set(cache, clock.now());
  return cache.reload();
}
