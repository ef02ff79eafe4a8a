import type { RequestContext } from "../../../kernel/context.ts";
import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { sleep } from "../../../kernel/runtime/host.ts";

const RELOAD_EVERY = SECOND;
const reloadedAt = new WeakMap<RequestContext["cache"], number>();

/**
 * A newer directory, for a caller who has proved nothing yet. However many ask, an isolate troubles
 * Control once a second: the others wait for that reload.
 */
export async function snapshotForStranger({ cache, clock }: RequestContext): Promise<ControlSnapshot> {
  const isDue = (): boolean => clock.now() - (reloadedAt.get(cache) ?? 0) >= RELOAD_EVERY;
  if (!isDue()) await sleep(clock, RELOAD_EVERY);
  if (!isDue()) return cache.current;
  reloadedAt.set(cache, clock.now());
  return cache.reload();
}
