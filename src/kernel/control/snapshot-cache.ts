import { SECOND } from "../model/time.ts";
import { type Clock, sleep } from "../runtime/clock.ts";
import type { Platform } from "../runtime/host.ts";
import { askControl, type Stubs } from "../runtime/stubs.ts";
import { epochMark } from "./restore/marks.ts";
import { ControlSnapshot } from "./snapshot.ts";

/** One isolate's copy of Control's state. It may be stale: the shards are what notice. */
export class SnapshotCache {
  readonly #stubs: Stubs;
  readonly #clock: Clock;
  #snapshot: ControlSnapshot;
  #strangerReloadAt = 0;

  constructor({ stubs, clock, policies }: Platform) {
    this.#clock = clock;
    this.#snapshot = new ControlSnapshot(policies);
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

  /** For a caller who has proved nothing yet. However many ask, an isolate asks Control once a second. */
  async reloadForStranger(): Promise<ControlSnapshot> {
    const isDue = (): boolean => this.#clock.now() - this.#strangerReloadAt >= SECOND;
    if (!isDue()) await sleep(this.#clock, SECOND);
    if (!isDue()) return this.#snapshot;
    this.#strangerReloadAt = this.#clock.now();
    return this.reload();
  }
}
