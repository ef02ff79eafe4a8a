import { MAX_LISTED_FINDINGS, MAX_MESSAGE_LENGTH, type WorkFinding, type WorkFindings } from "./verdict.ts";

/** Counts every finding, and keeps as many as a verdict lists. */
export class FindingList {
  readonly #first: WorkFinding[] = [];
  #count = 0;

  get isFull(): boolean {
    return this.#count >= MAX_LISTED_FINDINGS;
  }

  add(code: string, words: string, receiptId?: string): void {
    // An agent's text can be of any length once its invisible characters are spelled out.
    const message = words.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    if (!this.isFull) this.#first.push({ code, message, ...(receiptId && { receipt_id: receiptId }) });
    this.#count++;
  }

  get findings(): WorkFindings {
    return { count: this.#count, first: this.#first };
  }
}
