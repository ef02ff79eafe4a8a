import { createHash } from "node:crypto";
import type { CallerContext } from "../context.ts";
import { SECOND } from "../model/time.ts";
import type { ReplyFilter } from "./reply-body.ts";

/** The platform gives 30 s after the client has left, and the outcome must be settled within them. */
const DRAIN_FOR = 25 * SECOND;

/** workerd's default reader gives 4 KiB at a time, and the work for each chunk would dwarf the copying. */
const CHUNK = 64 * 1024;

/** A reply's body, a chunk at a time. */
export class Chunks {
  /** Those that have been read, and are still to be passed on. */
  readonly early: Uint8Array[] = [];
  readonly #reader: ReadableStreamBYOBReader;
  /** Null once the body has ended. */
  #buffer: Uint8Array | null;

  constructor(body: ReadableStream, length: number) {
    this.#reader = body.getReader({ mode: "byob" });
    this.#buffer = new Uint8Array(length < CHUNK ? length + 1 : CHUNK);
  }

  /** Whatever has arrived, as soon as anything has. Null at the end. */
  async read(): Promise<Uint8Array | null> {
    if (!this.#buffer) return null;
    const { done, value } = await this.#reader.read(this.#buffer);
    this.#buffer = done ? null : new Uint8Array(value.buffer);
    return done ? null : value.slice();
  }

  cancel(): Promise<void> {
    return this.#reader.cancel();
  }
}

interface Pumping {
  filter: ReplyFilter | null;
  onBytes?(bytes: Uint8Array): void;
  drains: boolean;
  hangUp(): void;
}

/** Streams a reply to the client, a chunk at a time. Gives the hash of the upstream's bytes, or null if they were cut short. */
export async function pump(
  { clock, signal }: CallerContext,
  chunks: Chunks,
  client: WritableStreamDefaultWriter<Uint8Array>,
  { filter, drains, hangUp, onBytes }: Pumping,
): Promise<string | null> {
  const hash = createHash("sha256");
  let stopDraining: (() => void) | undefined;
  let release = (): void => {};

  const onLeaving = (): void => {
    stopDraining ??= clock.after(drains ? DRAIN_FOR : 0, hangUp);
    release();
  };
  // A write to a client that has gone may never settle.
  const write = (bytes: Uint8Array): Promise<void> =>
    new Promise((resolve) => {
      release = resolve;
      onBytes?.(bytes);
      if (stopDraining || bytes.byteLength === 0) resolve();
      else client.write(bytes).then(resolve, onLeaving);
    });
  if (signal.aborted) onLeaving();
  signal.addEventListener("abort", onLeaving);

  try {
    for (;;) {
      const chunk = chunks.early.shift() ?? (await chunks.read());
      if (!chunk) break;
      hash.update(chunk);

      await write(filter ? await filter.push(chunk) : chunk);
    }
    if (filter) await write(filter.end());
    client.close().catch(() => {});
    return `sha256:${hash.digest("hex")}`;
  } catch (error) {
    void Promise.allSettled([chunks.cancel(), client.abort(error)]);
    return null;
  } finally {
    signal.removeEventListener("abort", onLeaving);
    stopDraining?.();
  }
}
