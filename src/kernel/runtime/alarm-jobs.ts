import { SECOND } from "../model/time.ts";
import type { Host } from "./host.ts";
import { logFault } from "./log.ts";

/** Background work. It runs about a second after any commit, and again at the time it returns. */
export type AlarmJob<Scope> = (scope: Scope) => number | null | Promise<number | null>;

const AFTER_COMMIT = SECOND;
const AFTER_FAULT = 10 * SECOND;

/** Shares a Durable Object's one alarm among its jobs. */
export class AlarmJobs<Scope> {
  readonly #host: Host;
  readonly #jobs: Record<string, AlarmJob<Scope>>;
  /** Setting the alarm is a billed write, so calls in the same second share one. */
  #dueAt: number | null = null;

  constructor(host: Host, jobs: Record<string, AlarmJob<Scope>>) {
    this.#host = host;
    this.#jobs = jobs;
  }

  soon(): void {
    const at = this.#host.clock.now() + AFTER_COMMIT;
    if (this.#dueAt !== null && this.#dueAt <= at) return;
    this.#dueAt = at;
    this.#host.setAlarm(at);
  }

  async run(scope: Scope): Promise<void> {
    const { clock, setAlarm } = this.#host;
    this.#dueAt = null;
    // Armed before the work, so that a crash in it cannot end the alarm jobs for good.
    setAlarm(clock.now() + AFTER_FAULT);
    const times = await Promise.all(
      Object.entries(this.#jobs).map(async ([name, job]) => {
        try {
          return await job(scope);
        } catch (error) {
          logFault(`job.${name}`, error);
          return clock.now() + AFTER_FAULT;
        }
      }),
    );
    const due = [...times, this.#dueAt].filter((at) => at !== null);
    this.#dueAt = due.length > 0 ? Math.max(Math.min(...due), clock.now() + 1) : null;
    setAlarm(this.#dueAt);
  }
}
