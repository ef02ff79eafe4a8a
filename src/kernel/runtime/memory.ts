import type { Principal } from "../model/principal.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { MINUTE, SECOND } from "../model/time.ts";
import { decompress } from "../protocols/http/body.ts";

const MIB = 1024 * 1024;
/** Longer than an upload may stall, so that whoever waits for a stalled one's memory gets it. */
const WAIT_FOR_MEMORY = 15 * SECOND;
/** A cancelled request runs no clean-up, so a reservation also ends by itself. */
const LONGEST_RESERVATION = 2 * MINUTE;
/** As text and in canonical form, at two bytes a character. */
const HEAP_PER_BYTE = 4;
const HEAP_PER_VALUE = 64;
const [COMMA, BRACKET, BRACE] = [0x2c, 0x5b, 0x7b];

const BUSY = refuse("unavailable", "The gateway is busy with other large bodies. Try again shortly.");

interface PoolSize {
  /** For all agents and verifiers. People have `each` beside it, so that they can always stop or judge them. */
  total: number;
  each: number;
  /** A reservation up to this size is not counted. */
  free: number;
}

/** Whose share a reservation counts against. No principal can have this id. */
const PEOPLE_SHARE = "(people)";

/** A part of the isolate's 128 MB. The oldest holder may always grow, so holders never wait for each other in a ring. */
class Pool {
  readonly #held = new Map<MemoryReservation, { bytes: number; claim: number; until: number }>();
  readonly #size: PoolSize;

  constructor(size: PoolSize) {
    this.#size = size;
  }

  /** Raises the holder's reservation to `bytes`. What it only announces, as `claim`, counts against its own share alone. */
  async take(holder: MemoryReservation, bytes: number, claim = bytes): Promise<Refusal | null> {
    if (claim <= this.#size.free || bytes <= (this.#held.get(holder)?.bytes ?? -1)) return null;
    const deadline = Date.now() + WAIT_FOR_MEMORY;
    for (
      let full = this.#whyFull(holder, { bytes, claim });
      full;
      full = this.#whyFull(holder, { bytes, claim })
    ) {
      if (Date.now() > deadline) return full;
      await scheduler.wait(20);
    }
    this.#held.set(holder, { bytes, claim, until: Date.now() + LONGEST_RESERVATION });
    return null;
  }

  has(holder: MemoryReservation): boolean {
    return this.#held.has(holder);
  }

  release(holder: MemoryReservation): void {
    this.#held.delete(holder);
  }

  #whyFull(holder: MemoryReservation, wanted: { bytes: number; claim: number }): Refusal | null {
    const { total, each } = this.#size;
    for (const [other, { until }] of this.#held) if (until < Date.now()) this.#held.delete(other);
    const exceeds = (
      limit: number,
      measure: "bytes" | "claim",
      counts: (owner: string) => boolean,
    ): boolean => {
      const holders = [...this.#held].filter(([other]) => counts(other.owner));
      const taken = holders.reduce((sum, [other, held]) => sum + (other === holder ? 0 : held[measure]), 0);
      return (holders[0]?.[0] ?? holder) !== holder && taken + wanted[measure] > limit;
    };
    if (exceeds(each, "claim", (owner) => owner === holder.owner)) {
      const detail = `This caller's other requests hold its share of ${each / MIB} MiB of memory. Send fewer large bodies at once.`;
      return holder.owner === PEOPLE_SHARE ? BUSY : refuse("rate_limited", detail);
    }
    return holder.owner !== PEOPLE_SHARE && exceeds(total, "bytes", (owner) => owner !== PEOPLE_SHARE)
      ? BUSY
      : null;
  }
}

// Memory belongs to the isolate, so these do too. They are taken in this order, which keeps waits from forming a ring.
const forBytes = new Pool({ total: 42 * MIB, each: 21 * MIB, free: 16 * 1024 });
const forValues = new Pool({ total: 40 * MIB, each: 16 * MIB, free: 512 * 1024 });

export interface BodyLabels {
  type: string | null | undefined;
  encoding: string | null | undefined;
}

/** About how much heap a text takes once it is parsed. */
function parsedSize(bytes: Uint8Array): number {
  let values = 0;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === COMMA || byte === BRACKET || byte === BRACE) values++;
  }
  return bytes.length * HEAP_PER_BYTE + values * HEAP_PER_VALUE;
}

/** One request's claim on the isolate's memory. Each step waits for memory, and gives a refusal if none comes. */
export class MemoryReservation {
  /** Set once the caller is known. */
  owner = "";

  belongTo({ id, kind }: Principal): this {
    this.owner = kind === "person" ? PEOPLE_SHARE : id;
    return this;
  }

  async toRead(bytes: number, announced = 0): Promise<Refusal | null> {
    return forValues.has(this) ? null : forBytes.take(this, bytes, Math.max(bytes, announced));
  }

  /** A few kilobytes of gzip can be the most values there may be. They are counted and dropped, not kept while it waits. */
  async toParse(body: Uint8Array, { type, encoding }: BodyLabels, limit: number): Promise<Refusal | null> {
    if (type && !/json|urlencoded/i.test(type)) return null;
    const bytes = decompress(body, encoding, limit);
    return bytes instanceof Uint8Array ? forValues.take(this, parsedSize(bytes)) : null;
  }

  /** For an action's JSON that is parsed and written out again, with its body as text. */
  toShow(action: Uint8Array, bodySize: number): Promise<Refusal | null> {
    return forValues.take(this, parsedSize(action) + bodySize * HEAP_PER_BYTE);
  }

  releaseValues(): void {
    forValues.release(this);
  }

  release(): void {
    forBytes.release(this);
    forValues.release(this);
  }
}
