import { SECOND } from "../../core/time.ts";
import { LEASE } from "../control/leases.ts";
import { Directory, LEDGER_PREFIX } from "../directory.ts";
import { type Host, within } from "../host.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { askControl, SHARD_NAME_PREFIX } from "../links.ts";
import { logFault } from "../log.ts";
import { metaValue } from "../meta.ts";

const RENEWAL_TIMEOUT = 3 * SECOND;
const HIGHEST_EPOCH = metaValue("highest_epoch", 0);

/**
 * A shard's copy of the directory, and its right to act on it. The right is kept in memory only,
 * so a shard that has restarted must hear from Control before it admits again.
 */
export class Lease {
  readonly #host: Host;
  readonly #shard: number;
  readonly #ledger: Ledger;
  #directory = Directory.EMPTY;
  #highestEpoch: number;
  #askedAt = Number.NEGATIVE_INFINITY;
  #renewal: Promise<void> | null = null;

  constructor(host: Host, shard: number, ledger: Ledger) {
    this.#host = host;
    this.#shard = shard;
    this.#ledger = ledger;
    this.#highestEpoch = HIGHEST_EPOCH.get(host.sql);
  }

  /** From now on nothing is admitted under an older epoch. */
  hear(epoch: number): void {
    this.#highestEpoch = Math.max(this.#highestEpoch, epoch);
  }

  /** The directory, if it is the newest heard of and the lease has not run out. */
  live(): Directory | null {
    const age = this.#host.clock.now() - this.#askedAt;
    return age >= 0 && age < LEASE && this.#directory.epoch >= this.#highestEpoch ? this.#directory : null;
  }

  /** Waits for a renewal only when it must; under steady traffic it renews ahead of time. */
  async keepLive(): Promise<void> {
    if (!this.live()) await this.#renew();
    else if (this.#host.clock.now() - this.#askedAt > LEASE / 2)
      this.#renew().catch((error) => logFault("lease", error));
  }

  /** A directory at most a few seconds old, for chores and waits. It takes no lease, so it holds up no change. */
  async recent(): Promise<Directory> {
    if (this.live()) return this.#directory;
    const base = this.#directory;
    return base.updated(
      await askControl(this.#host.links, "directory", { since: base.epoch, shard: this.#shard }),
    );
  }

  #renew(): Promise<void> {
    this.#renewal ??= this.#ask().finally(() => {
      this.#renewal = null;
    });
    return this.#renewal;
  }

  async #ask(): Promise<void> {
    const { clock, links, sql } = this.#host;
    // Counted from before the question, so the lease ends here no later than Control believes.
    const askedAt = clock.now();
    const asked = askControl(links, "grantLease", { shard: this.#shard, since: this.#directory.epoch });
    const update = await within(clock, RENEWAL_TIMEOUT, asked);
    if (!update) throw new Error("Control did not renew the lease in time.");
    if (update.epoch < HIGHEST_EPOCH.get(sql))
      throw new Error("Control is behind this shard: it has been restored from a backup.");
    if (update.epoch > HIGHEST_EPOCH.get(sql)) HIGHEST_EPOCH.set(sql, update.epoch);
    this.#directory = this.#directory.updated(update);
    this.#ledger.open(`${this.#directory.get(LEDGER_PREFIX)}/${SHARD_NAME_PREFIX}${this.#shard}`);
    this.#askedAt = askedAt;
    this.hear(update.epoch);
  }
}
