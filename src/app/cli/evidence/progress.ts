import { SECOND } from "../../../kernel/model/time.ts";

/** Reports long work on standard error: in place on a terminal, and a line now and then in a log. */
export class Progress {
  readonly #doing: string;
  readonly #unit: string;
  readonly #every = process.stderr.isTTY ? SECOND / 2 : 10 * SECOND;
  #shownAt = performance.now();

  constructor(doing: string, unit: string) {
    this.#doing = doing;
    this.#unit = unit;
  }

  /** A total of 0 is unknown. */
  show(done: number, total: number): void {
    if (performance.now() - this.#shownAt < this.#every) return;
    this.#shownAt = performance.now();
    const share = total > 0 ? ` of ${Math.ceil(total)} (${Math.floor((100 * done) / total)}%)` : "";
    const text = `${this.#doing} ${this.#unit}: ${Math.floor(done)}${share}`;
    process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${text}` : `${text}\n`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
