import { type Refusal, refuse } from "../model/refusal.ts";
import { formatDuration, SECOND } from "../model/time.ts";
import { systemClock, within } from "./clock.ts";
import type { MemoryReservation } from "./memory.ts";

/** One read costs far less than a stream does, but nothing can be reserved while it lasts. */
const ONE_READ = 16 * 1024;
const SMALL_BODY = 256 * 1024;
const SLOW_AFTER = SECOND;
const STALL = { bytes: 64 * 1024, after: 10 * SECOND };
const STALLED = refuse(
  "bad_request",
  `The upload stalled: less than ${STALL.bytes / 1024} KiB came in ${formatDuration(STALL.after)}.`,
  { status: 408 },
);
const CUT_SHORT = refuse("bad_request", "The body was cut short.");

/** The length that HTTP's framing holds a body to, or NaN. */
export function framedLength(headers: Headers): number {
  return headers.has("transfer-encoding") ? Number.NaN : Number(headers.get("content-length") ?? Number.NaN);
}

/** Why the caller may send no body at all. It is asked once, before a large or slow one is waited for. */
export type BodyCheck = () => Promise<Refusal | null>;

/** A request's body, counted and reserved for as it arrives. It can be asked for again, as after a policy change. */
export class IncomingBody {
  readonly #request: Request;
  readonly #memory: MemoryReservation;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  /** The read under way. It gives false at the end, and null if the body was cut short. */
  #reading: Promise<boolean | null> | undefined;
  readonly #chunks: Uint8Array[] = [];
  #size = 0;
  #whole: Uint8Array | undefined;

  constructor(request: Request, memory: MemoryReservation) {
    this.#request = request;
    this.#memory = memory;
  }

  async read(limit: number, check?: BodyCheck): Promise<Uint8Array | Refusal> {
    const { headers } = this.#request;
    const refusal = await this.#receive(framedLength(headers) || 0, limit, check);
    const bytes = this.#whole;
    if (refusal || !bytes) return refusal ?? CUT_SHORT;
    const labels = { type: headers.get("content-type"), encoding: headers.get("content-encoding") };
    return (await this.#memory.toParse(bytes, labels, limit)) ?? bytes;
  }

  /** Frees the bytes. They cannot be asked for again. */
  discard(): void {
    this.#whole = undefined;
  }

  async #receive(declared: number, limit: number, given?: BodyCheck): Promise<Refusal | null> {
    let check = given;
    // The time spent waiting for the client since it last sent enough.
    let progress = { size: this.#size, waited: 0 };
    for (;;) {
      const size = Math.max(declared, this.#size);
      if (size > limit) return refuse("too_large", `The body is larger than the limit of ${limit} bytes.`);
      if (this.#whole) return null;
      if (check && (size > SMALL_BODY || progress.waited >= SLOW_AFTER)) {
        const refusal = await check();
        if (refusal) return refusal;
        check = undefined;
      }
      if (this.#size - progress.size >= STALL.bytes) progress = { size: this.#size, waited: 0 };
      if (progress.waited >= STALL.after) return STALLED;
      const busy = await this.#memory.toRead(this.#size, declared);
      if (busy) return busy;
      const began = Date.now();
      this.#reading ??= this.#readMore(declared).catch(() => null);
      const more = await within(systemClock, SLOW_AFTER, this.#reading);
      progress.waited += more === undefined ? SLOW_AFTER : Date.now() - began;
      if (more === null) return CUT_SHORT;
      if (more !== undefined) this.#reading = undefined;
    }
  }

  async #readMore(declared: number): Promise<boolean> {
    if (declared > 0 && declared <= ONE_READ) {
      this.#whole = await this.#request.bytes();
      this.#size = this.#whole.byteLength;
      return false;
    }
    this.#reader ??= this.#request.body?.getReader();
    const chunk = (await this.#reader?.read())?.value;
    if (chunk) {
      this.#chunks.push(chunk);
      this.#size += chunk.byteLength;
      return true;
    }
    // Its own buffer: a view into a shared pool would carry the whole pool into a Durable Object call.
    this.#whole = new Uint8Array(this.#size);
    let offset = 0;
    for (const part of this.#chunks.splice(0)) {
      this.#whole.set(part, offset);
      offset += part.byteLength;
    }
    return false;
  }
}
