import { type GrantedLease, LEASE } from "../control/leases.ts";
import { epochMark } from "../control/restore/marks.ts";
import { ControlSnapshot, LEDGER_PREFIX } from "../control/snapshot.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { SECOND } from "../model/time.ts";
import { within } from "../runtime/clock.ts";
import type { Host } from "../runtime/host.ts";
import { logFault } from "../runtime/log.ts";
import { metaValue } from "../runtime/meta.ts";
import { askControl, SHARD_NAME_PREFIX } from "../runtime/stubs.ts";
import { reportIfBehind } from "./behind.ts";

const RENEWAL_TIMEOUT = 3 * SECOND;
const HIGHEST_EPOCH = metaValue("highest_epoch", 0);
const CONTROL_MARK = metaValue("control_mark", epochMark(0));

/**
 * A shard's copy of the snapshot, and its right to act on it. The right is kept in memory only,
 * so a shard that has restarted must hear from Control before it admits again.
 */
export class Lease {
  readonly #host: Host;
  readonly #shard: number;
  readonly #ledger: Ledger;
  #snapshot: ControlSnapshot;
  #highestEpoch: number;
  #floor = 0;
  #askedAt = Number.NEGATIVE_INFINITY;
  #renewal: Promise<void> | null = null;

  constructor(host: Host, shard: number, ledger: Ledger) {
    this.#host = host;
    this.#snapshot = new ControlSnapshot(host.policies);
    this.#shard = shard;
    this.#ledger = ledger;
    this.#highestEpoch = HIGHEST_EPOCH.get(host.sql);
  }

  /** From now on nothing is admitted under an older epoch. */
  raiseFloor(epoch: number): void {
    this.#floor = Math.max(this.#floor, epoch);
    this.hear(epoch);
  }

  hear(epoch: number): void {
    if (epoch <= this.#highestEpoch) return;
    this.#highestEpoch = epoch;
    // Durable, so that a Control which forgets this epoch is found out.
    HIGHEST_EPOCH.set(this.#host.sql, epoch);
  }

  /** The snapshot, if the lease has not run out, nothing in it has been taken back, and it has reached `epoch`. */
  live(epoch = 0): ControlSnapshot | null {
    const age = this.#host.clock.now() - this.#askedAt;
    return age >= 0 && age < LEASE && this.#snapshot.epoch >= Math.max(this.#floor, epoch)
      ? this.#snapshot
      : null;
  }

  /** Waits for a renewal only when it must; under steady traffic it renews ahead of time. */
  async keepLive(epoch = 0): Promise<void> {
    if (!this.live(epoch)) await this.#renew();
    else if (this.#host.clock.now() - this.#askedAt > LEASE / 2)
      this.#renew().catch((error) => logFault("lease", error));
  }

  /** A snapshot at most a few seconds old, for alarm jobs and waits. It takes no lease, so it holds up no change. */
  async recent(): Promise<ControlSnapshot> {
    if (this.live()) return this.#snapshot;
    const base = this.#snapshot;
    return base.updated(
      await askControl(this.#host.stubs, "snapshot", { since: base.epoch, shard: this.#shard }),
    );
  }

  #renew(): Promise<void> {
    this.#renewal ??= this.#ask().finally(() => {
      this.#renewal = null;
    });
    return this.#renewal;
  }

  async #request(): Promise<GrantedLease> {
    const { stubs, sql } = this.#host;
    const shard = this.#shard;
    const marks = [CONTROL_MARK.get(sql), epochMark(this.#highestEpoch)];
    const request = { shard, since: this.#snapshot.epoch, marks };
    const granted = await askControl(stubs, "grantLease", request);
    const isBehind = await reportIfBehind({ stubs, ledger: this.#ledger, home: shard }, granted.recorded);
    // Only a snapshot from after the report says whether the shard must refuse.
    return isBehind ? askControl(stubs, "grantLease", request) : granted;
  }

  async #ask(): Promise<void> {
    const { clock, sql } = this.#host;
    // Counted from before the question, so the lease ends here no later than Control believes.
    const askedAt = clock.now();
    const granted = await within(clock, RENEWAL_TIMEOUT, this.#request());
    if (!granted) throw new Error("Control did not renew the lease in time.");
    const { update, mark } = granted;
    const known = CONTROL_MARK.get(sql);
    if (mark.epoch > known.epoch || mark.size > known.size) CONTROL_MARK.set(sql, mark);
    this.#snapshot = this.#snapshot.updated(update);
    this.#ledger.open(`${this.#snapshot.get(LEDGER_PREFIX)}/${SHARD_NAME_PREFIX}${this.#shard}`);
    this.#askedAt = askedAt;
    this.hear(update.epoch);
  }
}
