import { createHash } from "node:crypto";
import { hashBytes } from "../core/hash.ts";
import { SECOND } from "../core/time.ts";
import { type Clock, within } from "../state/host.ts";
import type { ReplyWatcher } from "./call.ts";

/** A reply known to be this small is read whole, so that one cut short can still be answered as such. */
const BUFFERED_REPLY = 64 * 1024;
/** The platform gives 30 s after the client has left, and the outcome must be settled within them. */
const DRAIN_FOR = 25 * SECOND;

export interface Relayed {
  body: Uint8Array | ReadableStream | null;
  /** The hash of the upstream's bytes once they have all come; null if they were cut short. */
  hash: Promise<string | null>;
}

type Chunk = ReadableStreamReadResult<Uint8Array>;

async function pump(
  clock: Clock,
  reply: { body: ReadableStream<Uint8Array>; headers: Headers },
  client: WritableStreamDefaultWriter<Uint8Array>,
  watcher: ReplyWatcher | null,
): Promise<string | null> {
  const reader = reply.body.getReader();
  // Closing an event stream is how a client cancels. Any other reply is read on, for its true outcome.
  const drainFor = reply.headers.get("content-type")?.startsWith("text/event-stream") ? 0 : DRAIN_FOR;
  const hash = createHash("sha256");
  let givesUpAt: number | null = null;
  try {
    for (;;) {
      const read: Promise<Chunk> = reader.read();
      const chunk: Chunk | undefined = await (givesUpAt === null
        ? read
        : within(clock, givesUpAt - clock.now(), read));
      if (!chunk || (givesUpAt !== null && clock.now() >= givesUpAt)) throw new Error("The client left.");
      if (!chunk.value) break;
      hash.update(chunk.value);
      watcher?.write(chunk.value);
      givesUpAt ??= await client.write(chunk.value).then(
        () => null,
        () => clock.now() + drainFor,
      );
    }
  } catch (error) {
    await Promise.allSettled([reader.cancel(), client.abort(error)]);
    return null;
  }
  await client.close().catch(() => {});
  return `sha256:${hash.digest("hex")}`;
}

/** Passes a reply's body on and hashes it on the way. Throws if a small one is cut short. */
export async function relayBody(
  clock: Clock,
  reply: Response,
  method: string,
  watcher: ReplyWatcher | null,
): Promise<Relayed> {
  if (!reply.body || method === "HEAD") return { body: null, hash: Promise.resolve(hashBytes("")) };
  const length = Number(reply.headers.get("content-length") ?? Number.NaN);
  if (length <= BUFFERED_REPLY) {
    const body = await reply.bytes();
    watcher?.write(body);
    return { body, hash: Promise.resolve(hashBytes(body)) };
  }
  const { readable, writable } = Number.isNaN(length)
    ? new IdentityTransformStream()
    : new FixedLengthStream(length);
  return {
    body: readable,
    hash: pump(clock, { body: reply.body, headers: reply.headers }, writable.getWriter(), watcher),
  };
}
