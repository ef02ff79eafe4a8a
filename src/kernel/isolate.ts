import { epochMark } from "./control/restore/marks.ts";
import { ControlSnapshot } from "./control/snapshot.ts";
import type { Env } from "./runtime/env.ts";
import { type Clock, systemClock } from "./runtime/host.ts";
import { askControl, type Stubs, stubsOf } from "./runtime/stubs.ts";

/** One isolate's copy of Control's state. It may be stale: the shards are what notice. */
export class SnapshotCache {
  readonly #stubs: Stubs;
  #snapshot = ControlSnapshot.EMPTY;

  constructor(stubs: Stubs) {
    this.#stubs = stubs;
  }

  get current(): ControlSnapshot {
    return this.#snapshot;
  }

  async reload(): Promise<ControlSnapshot> {
    const base = this.#snapshot;
    const request = { since: base.epoch };
    let update = await askControl(this.#stubs, "snapshot", request);
    if (update.epoch < base.epoch) {
      // Control is behind what it once told this isolate: it has been restored.
      await askControl(this.#stubs, "checkMark", epochMark(base.epoch));
      update = await askControl(this.#stubs, "snapshot", request);
    }
    const fresh = base.updated(update);
    if (this.#snapshot === base || fresh.epoch > this.#snapshot.epoch) this.#snapshot = fresh;
    return fresh;
  }
}

/** All that the gate takes from the isolate that it runs in. A simulation supplies its own. */
export interface Isolate {
  env: Env;
  stubs: Stubs;
  clock: Clock;
  cache: SnapshotCache;
}

const sites = new WeakMap<Env, Isolate>();

export function siteOf(env: Env): Isolate {
  let site = sites.get(env);
  if (!site) {
    const stubs = stubsOf(env);
    site = { env, stubs, clock: systemClock, cache: new SnapshotCache(stubs) };
    sites.set(env, site);
  }
  return site;
}
