import { type Clock, sleep } from "../../../kernel/runtime/clock.ts";

/** Runs a job one round at a time. Callers share the next round that starts after they call. */
export class CoalescedJob {
  readonly #clock: Clock;
  readonly #pause: number;
  #next: Promise<void> | null = null;
  #last: Promise<unknown> = Promise.resolve();
  #startedAt = Number.NEGATIVE_INFINITY;

  /** Two rounds begin at least `pause` apart. */
  constructor(clock: Clock, pause: number) {
    this.#clock = clock;
    this.#pause = pause;
  }

  join(job: () => Promise<void>): Promise<void> {
    if (this.#next) return this.#next;
    const round = this.#last.then(async () => {
      const early = Math.min(this.#pause, this.#startedAt + this.#pause - this.#clock.now());
      if (early > 0) await sleep(this.#clock, early);
      this.#next = null;
      this.#startedAt = this.#clock.now();
      await job();
    });
    this.#next = round;
    this.#last = round.catch(() => {});
    return round;
  }
}
