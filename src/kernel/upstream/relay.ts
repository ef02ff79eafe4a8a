import { Buffer } from "node:buffer";
import type { ReplyWatcher } from "../call.ts";
import type { CallerContext } from "../context.ts";
import { hashBytes } from "../model/hash.ts";
import type { ExecutionStatus } from "../model/ledger/receipt.ts";
import type { ReplyJudge } from "../protocols/http/dialect.ts";
import { framedLength } from "../runtime/incoming-body.ts";
import { Chunks, isEventStream, pump } from "./pump.ts";
import { decodeReply, describeEditedBody, echoFilter, MAX_DECODED_REPLY, maskEchoes } from "./reply-body.ts";

/** A reply known to be this small is read whole, so that one cut short can still be answered as such. */
const BUFFERED_REPLY = 64 * 1024;
/** An error, or a reply that may turn out to be one, is read whole up to this size. */
const INSPECTED_REPLY = 1024 * 1024;

export interface Relay {
  status: number;
  /** The agent's copy. They are corrected if the body is changed. */
  headers: Headers;
  secrets: string[];
  watcher: ReplyWatcher | null;
  judge: ReplyJudge | null;
  /** Rewrites a successful reply's JSON text. */
  edit: ((json: string) => string) | null;
  /** Ends the upstream's connection. */
  hangUp(): void;
}

export interface Relayed {
  body: Uint8Array | ReadableStream | null;
  /** The hash of the upstream's bytes once they have all come; null if they were cut short. */
  hash: Promise<string | null>;
  /** The outcome, where the body and not the status gives it. */
  verdict: ExecutionStatus | null;
}

function lengthOf(headers: Headers): number {
  return Number(headers.get("content-length") ?? Number.NaN);
}

/** How many bytes to wait for before the agent gets the first. */
function patience({ status, headers, judge, edit }: Relay): number {
  if (edit) return MAX_DECODED_REPLY;
  if (lengthOf(headers) <= BUFFERED_REPLY) return BUFFERED_REPLY;
  return (judge || status >= 400) && !isEventStream(headers) ? INSPECTED_REPLY : -1;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** The upstream's own bytes, unless there is something in them to change. Null if they cannot be unfolded. */
function relayWhole(bytes: Uint8Array, { headers, secrets, watcher, judge, edit }: Relay): Relayed | null {
  const isRead = bytes.byteLength > 0 && (judge || edit || secrets.length > 0);
  const plain = isRead ? decodeReply(bytes, headers) : bytes;
  if (!plain) return null;
  watcher?.write(bytes);
  const text = judge || edit ? Buffer.from(plain).toString() : "";
  const json = text ? parsed(text) : null;
  const editedText = edit && json ? edit(text) : text;
  const edited = editedText === text ? null : Buffer.from(editedText);
  const changed = maskEchoes(edited ?? plain, secrets) ?? edited;
  if (changed) describeEditedBody(headers, changed);
  return { body: changed ?? bytes, hash: Promise.resolve(hashBytes(bytes)), verdict: judge?.(json) ?? null };
}

/** Passes a reply's body on and hashes it on the way. Throws if what it waits for is cut short. */
export async function relayReply(
  context: CallerContext,
  reply: Response | null,
  how: Relay,
): Promise<Relayed> {
  if (!reply?.body) return { body: null, hash: Promise.resolve(hashBytes("")), verdict: null };
  const isDownload = how.headers.get("content-type") === "application/octet-stream";
  const relay =
    how.status >= 200 && how.status < 300 && !isDownload ? how : { ...how, judge: null, edit: null };
  const length = lengthOf(relay.headers);
  // One read costs far less than a stream does.
  const small = framedLength(reply.headers) <= BUFFERED_REPLY ? await reply.bytes() : null;
  const quick = small && relayWhole(small, relay);
  if (quick) return quick;
  const chunks = new Chunks(small ? new Blob([small]).stream() : reply.body, length);
  for (let room = patience(relay); room >= 0; ) {
    const value = await chunks.read();
    if (!value) {
      const whole = relayWhole(Buffer.concat(chunks.early), relay);
      if (whole) return whole;
      break;
    }
    chunks.early.push(value);
    room -= value.byteLength;
  }
  if (relay.edit) {
    await chunks.cancel();
    throw new Error("A reply whose URLs must be rewritten cannot be read whole.");
  }
  const { readable, writable } = Number.isNaN(length)
    ? new IdentityTransformStream()
    : new FixedLengthStream(length);
  const filter = echoFilter(relay.secrets, relay.headers);
  return {
    body: readable,
    hash: pump(context, chunks, writable.getWriter(), { ...relay, filter }),
    verdict: null,
  };
}
