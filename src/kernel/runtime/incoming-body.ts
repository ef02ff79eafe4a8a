import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { type MemoryReservation, SMALL_BODY } from "./memory.ts";

const CUT_SHORT = refuse("bad_request", "The body was cut short.");

/** The length that HTTP's framing holds a body to, or NaN. */
export function framedLength(headers: Headers): number {
  return headers.has("transfer-encoding") ? Number.NaN : Number(headers.get("content-length") ?? Number.NaN);
}

/** A request's body, counted while it is read. It can be asked for again, as after a policy change. */
export class IncomingBody {
  readonly #request: Request;
  readonly #memory: MemoryReservation;
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #chunks: Uint8Array[] = [];
  #size = 0;
  #whole: Uint8Array | undefined;

  constructor(request: Request, memory: MemoryReservation) {
    this.#request = request;
    this.#memory = memory;
  }

  async read(limit: number): Promise<Uint8Array | Refusal> {
    const { headers } = this.#request;
    const bytes = await this.#receive(framedLength(headers) || 0, limit);
    if (isRefusal(bytes)) return bytes;
    const labels = { type: headers.get("content-type"), encoding: headers.get("content-encoding") };
    return (await this.#memory.toParse(bytes, labels, limit)) ?? bytes;
  }

  /** Frees the bytes. They cannot be asked for again. */
  discard(): void {
    this.#whole = undefined;
  }

  async #receive(declared: number, limit: number): Promise<Uint8Array | Refusal> {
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
      const busy = size > SMALL_BODY && (await this.#memory.toRead(declared || limit));
      if (busy) return busy;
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
}
