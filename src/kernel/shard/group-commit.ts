import type { Host } from "../runtime/host.ts";

/** Long enough for a busy agent's next admission to arrive and share the disk sync. */
const PATIENCE = 5;

/**
 * Runs the transactions of one tick back to back, so that the platform makes them durable with one
 * sync. Each has its own savepoint, so one that throws takes no neighbour with it. The output gate
 * holds every reply until the sync is done.
 */
export class GroupCommit {
  readonly #host: Host;
  readonly #onWrite: () => void;
  #queue: (() => void)[] = [];
  #timer: { patient: boolean; cancel(): void } | null = null;

  /** `onWrite` runs within any commit that changed something. */
  constructor(host: Host, onWrite: () => void) {
    this.#host = host;
    this.#onWrite = onWrite;
  }

  run<Result>(work: () => Result, patient: boolean): Promise<Result> {
    if (!this.#timer || (this.#timer.patient && !patient)) {
      this.#timer?.cancel();
      this.#timer = { patient, cancel: this.#host.clock.after(patient ? PATIENCE : 0, () => this.#flush()) };
    }
    return new Promise((resolve, reject) => {
      this.#queue.push(() => {
        try {
          resolve(this.#host.sql.transaction(work));
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  #flush(): void {
    const queue = this.#queue;
    this.#queue = [];
    this.#timer = null;
    const before = this.#host.sql.writes();
    for (const transaction of queue) transaction();
    if (this.#host.sql.writes() !== before) this.#onWrite();
  }
}
