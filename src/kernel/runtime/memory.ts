import { type Refusal, refuse } from "../model/refusal.ts";
import { MINUTE, SECOND } from "../model/time.ts";
import { decompress } from "../protocols/http/body.ts";

const MIB = 1024 * 1024;
export const SMALL_BODY = 256 * 1024;
const WAIT_FOR_ROOM = 10 * SECOND;
/** A cancelled request runs no clean-up, so a reservation also ends by itself. */
const LONGEST_RESERVATION = 2 * MINUTE;
/** As text and in canonical form, at two bytes a character. */
const HEAP_PER_BYTE = 4;
const HEAP_PER_VALUE = 64;
const [COMMA, BRACKET, BRACE] = [0x2c, 0x5b, 0x7b];

const BUSY = refuse("unavailable", "The gateway is busy with other large bodies. Try again shortly.");

/** A part of the isolate's 128 MB. Up to `free` is taken without asking, and one holder alone may take more than all. */
class Share {
  readonly #held = new Map<MemoryReservation, { bytes: number; until: number }>();
  readonly #size: { total: number; free: number };

  constructor(size: { total: number; free: number }) {
    this.#size = size;
  }

  async take(holder: MemoryReservation, bytes: number): Promise<Refusal | null> {
    if (bytes <= this.#size.free || this.isHeldBy(holder)) return null;
    const deadline = Date.now() + WAIT_FOR_ROOM;
    while (!this.#fits(bytes)) {
      if (Date.now() > deadline) return BUSY;
      await scheduler.wait(20);
    }
    this.#held.set(holder, { bytes, until: Date.now() + LONGEST_RESERVATION });
    return null;
  }

  isHeldBy(holder: MemoryReservation): boolean {
    return this.#held.has(holder);
  }

  release(holder: MemoryReservation): void {
    this.#held.delete(holder);
  }

  #fits(bytes: number): boolean {
    let taken = 0;
    for (const [holder, reservation] of this.#held) {
      if (reservation.until < Date.now()) this.#held.delete(holder);
      else taken += reservation.bytes;
    }
    return taken === 0 || taken + bytes <= this.#size.total;
  }
}

// Two shares, always taken in this order: holders of one that all waited to grow it would wait for ever.
const forBytes = new Share({ total: 21 * MIB, free: SMALL_BODY });
const forValues = new Share({ total: 48 * MIB, free: 2 * MIB });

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
  async toRead(bytes: number): Promise<Refusal | null> {
    return forValues.isHeldBy(this) ? null : forBytes.take(this, bytes);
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

  release(): void {
    forBytes.release(this);
    forValues.release(this);
  }
}
