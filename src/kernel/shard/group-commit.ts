import type { Host } from "../runtime/host.ts";
import type { OpenAttempts } from "./open-attempts.ts";

interface Queued {
  /** Runs the transaction. Returns the function that resolves or rejects its caller's promise. */
  run(): () => void;
  reject(error: unknown): void;
}

/**
 * Runs the transactions of one tick back to back, so that the platform makes them durable with one
 * sync. Each has its own savepoint, so one that throws takes no neighbour with it. The output gate
 * holds every reply until the sync is done.
 */
export class GroupCommit {
  readonly #host: Host;
  readonly #attempts: OpenAttempts;
  readonly #onWrite: () => void;
  #queue: Queued[] = [];

  /** `onWrite` runs within any commit that changed something. */
  constructor(host: Host, attempts: OpenAttempts, onWrite: () => void) {
    this.#host = host;
    this.#attempts = attempts;
    this.#onWrite = onWrite;
  }

  run<Result>(work: () => Result): Promise<Result> {
    if (this.#queue.length === 0) this.#host.clock.after(0, () => this.#flush());
    return new Promise((resolve, reject) => {
      const run = (): (() => void) => {
        try {
          const result = this.#attempts.transaction(work);
          return () => resolve(result);
        } catch (error) {
          return () => reject(error);
        }
      };
      this.#queue.push({ run, reject });
    });
  }

  #flush(): void {
    const { sql } = this.#host;
    const queue = this.#queue.splice(0);
    const before = sql.writes();
    try {
      // No grant is spent unless its attempt is saved too.
      const answers = sql.transaction(() => {
        const ran = queue.map(({ run }) => run());
        this.#attempts.save();
        return ran;
      });
      for (const answer of answers) answer();
    } catch (error) {
      for (const { reject } of queue) reject(error);
      this.#attempts.load();
    }
    if (sql.writes() !== before) this.#onWrite();
  }
}
