import { quoted } from "../text.ts";
import { timestamp } from "../time.ts";
import type { TrustedKeys } from "../token/signing.ts";
import type { EntryLine } from "./check-entry.ts";
import { Flaw } from "./export-line.ts";
/** Holds each ledger to the order of its signing keys, so that a retired key which leaks cannot add to it. */
export class KeyOrder {
  readonly #keys: TrustedKeys;
  /** By ledger: the latest key that has signed in it, and where it first did. */
  readonly #latest = new Map<string, { kid: string; index: number }>();
  readonly #late = new Map<string, string>();

  constructor(keys: TrustedKeys) {
    this.#keys = keys;
  }

  /** A key is marked retired before its successor is deployed, so a date alone proves nothing. */
  get warnings(): string[] {
    return [...this.#late.values()];
  }

  /** Later keys have later times. */
  #retiredAt(kid: string): number {
    return this.#keys.retiredAt?.get(kid) ?? Number.POSITIVE_INFINITY;
  }

  take({ entry, receipt: { kid, recorded_at } }: EntryLine): void {
    const { ledger, index } = entry;
    const retiredAt = this.#retiredAt(kid);
    const latest = this.#latest.get(ledger);
    if (latest && retiredAt < this.#retiredAt(latest.kid))
      throw new Flaw(
        `The entry is signed by the retired key ${quoted(kid)}, though its successor has signed this ledger since entry ${latest.index}.`,
        entry,
      );
    if (latest?.kid !== kid) this.#latest.set(ledger, { kid, index });
    if (Date.parse(recorded_at) > retiredAt && !this.#late.has(`${ledger} ${kid}`))
      this.#late.set(
        `${ledger} ${kid}`,
        `From entry ${index}, ${quoted(ledger)} has entries that the key ${quoted(kid)} signed after it was marked retired at ${timestamp(retiredAt)}. That is usual until its successor is deployed.`,
      );
  }
}
