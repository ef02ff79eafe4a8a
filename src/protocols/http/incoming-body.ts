import { type Refusal, refuse } from "../../core/refusal.ts";
import { MINUTE, SECOND } from "../../core/time.ts";

const MIB = 1024 * 1024;
const SMALL_BODY = 256 * 1024;
/** A body is held about four times over (bytes, text, values, canonical form), and an isolate has 128 MB. */
const LARGE_BODIES_AT_ONCE = 21 * MIB;
const WAIT_FOR_ROOM = 10 * SECOND;
/** A cancelled request runs no clean-up, so a reservation also ends by itself. */
const LONGEST_RESERVATION = 2 * MINUTE;

const CUT_SHORT = refuse("bad_request", "The body was cut short.");

const reservations = new Map<IncomingBody, { bytes: number; until: number }>();

/** The length that HTTP's framing holds a body to, or NaN. */
export function framedLength(headers: Headers): number {
  return headers.has("transfer-encoding") ? Number.NaN : Number(headers.get("content-length") ?? Number.NaN);
}

function hasRoomFor(bytes: number): boolean {
  let held = 0;
  for (const [body, reservation] of reservations) {
    if (reservation.until < Date.now()) reservations.delete(body);
    else held += reservation.bytes;
  }
  return held === 0 || held + bytes <= LARGE_BODIES_AT_ONCE;
}

/** A request's body, counted while it is read. It can be asked for again, as after a policy change. */
export class IncomingBody {
  readonly #request: Request;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #chunks: Uint8Array[] = [];
  #size = 0;
  #whole: Uint8Array | undefined;

  constructor(request: Request) {
    this.#request = request;
  }

  async read(limit: number): Promise<Uint8Array | Refusal> {
    const declared = framedLength(this.#request.headers) || 0;
    for (;;) {
      const size = Math.max(declared, this.#size);
      if (size > limit) return refuse("too_large", `The body is larger than the limit of ${limit} bytes.`);
      if (this.#whole) return this.#whole;
      if (declared > 0 && declared <= SMALL_BODY) {
        // One read costs far less than a stream does.
        this.#whole = await this.#request.bytes().catch(() => undefined);
        if (!this.#whole) return CUT_SHORT;
        this.#size = this.#whole.byteLength;
        continue;
      }
      if (size > SMALL_BODY && !reservations.has(this) && !(await this.#reserve(declared || limit))) {
        return refuse("unavailable", "The gateway is busy with other large bodies. Try again shortly.");
      }
      this.#reader ??= this.#request.body?.getReader();
      const chunk = await this.#reader?.read().catch(() => null);
      if (chunk === null) return CUT_SHORT;
      if (chunk?.value) {
        this.#chunks.push(chunk.value);
        this.#size += chunk.value.byteLength;
      } else {
        // Its own buffer: a view into a shared pool would carry the whole pool into a Durable Object call.
        this.#whole = new Uint8Array(this.#size);
        let offset = 0;
        for (const part of this.#chunks.splice(0)) {
          this.#whole.set(part, offset);
          offset += part.byteLength;
        }
      }
    }
  }

  release(): void {
    reservations.delete(this);
  }

  async #reserve(bytes: number): Promise<boolean> {
    const deadline = Date.now() + WAIT_FOR_ROOM;
    while (!hasRoomFor(bytes)) {
      if (Date.now() > deadline) return false;
      await scheduler.wait(20);
    }
    reservations.set(this, { bytes, until: Date.now() + LONGEST_RESERVATION });
    return true;
  }
}
