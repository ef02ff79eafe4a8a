import type { Clock } from "../runtime/clock.ts";

/** Long polls on an id. They live in memory: after a restart the asker's request fails, and it asks again. */
export class Waiters {
  readonly #clock: Clock;
  readonly #waiting = new Map<string, Set<() => void>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Waits until `done` holds, looking again each time the id is woken. False if the time ran out. */
  async until(id: string, milliseconds: number, done: () => boolean | Promise<boolean>): Promise<boolean> {
    const deadline = this.#clock.now() + milliseconds;
    for (;;) {
      // Listening starts before looking, so that a change during the look is not missed.
      const { promise, resolve } = Promise.withResolvers<void>();
      const listeners = this.#waiting.get(id) ?? new Set();
      this.#waiting.set(id, listeners.add(resolve));
      const cancel = this.#clock.after(Math.max(0, deadline - this.#clock.now()), resolve);
      try {
        if (await done()) return true;
        if (this.#clock.now() >= deadline) return false;
        await promise;
      } finally {
        cancel();
        listeners.delete(resolve);
        if (listeners.size === 0) this.#waiting.delete(id);
      }
    }
  }

  wake(id: string): void {
    for (const resolve of this.#waiting.get(id) ?? []) resolve();
  }

  wakeAll(): void {
    for (const id of this.#waiting.keys()) this.wake(id);
  }
}
