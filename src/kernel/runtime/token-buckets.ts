import { SECOND } from "../model/time.ts";

interface Rate {
  burst: number;
  perSecond: number;
}

/** A token bucket for each caller. They live in memory, which a flood keeps from being evicted. */
export class TokenBuckets {
  readonly #buckets = new Map<string, { tokens: number; at: number }>();
  readonly #rate: Rate;

  constructor(rate: Rate) {
    this.#rate = rate;
  }

  left(caller: string, now: number): number {
    const { burst, perSecond } = this.#rate;
    const bucket = this.#buckets.get(caller);
    return bucket
      ? Math.min(burst, bucket.tokens + (Math.max(0, now - bucket.at) * perSecond) / SECOND)
      : burst;
  }

  /** For a cost that is known only afterwards. It may leave a debt. */
  charge(caller: string, now: number, tokens: number): void {
    this.#buckets.set(caller, { tokens: this.left(caller, now) - tokens, at: now });
  }

  /** Takes one token, if there is one. */
  take(caller: string, now: number): boolean {
    const hasOne = this.left(caller, now) >= 1;
    if (hasOne) this.charge(caller, now, 1);
    return hasOne;
  }
}
