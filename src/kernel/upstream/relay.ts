import { Buffer } from "node:buffer";
import type { CallerContext } from "../context.ts";
import { hashBytes } from "../model/hash.ts";
import type { ExecutionStatus } from "../model/ledger/receipt.ts";
import { isRefusal, type Refusal } from "../model/refusal.ts";
import { framedLength } from "../runtime/incoming-body.ts";
import type { Sent } from "./adapter.ts";
import { echoTest } from "./echoes.ts";
import { eventFilter, isEventStream } from "./events.ts";
import { Chunks, pump } from "./pump.ts";
import {
  decodeReply,
  decompressing,
  describeEditedBody,
  echoFilter,
  MAX_DECODED_REPLY,
  maskEchoes,
} from "./reply-body.ts";

/** A reply known to be this small is read whole, so that one cut short can still be answered as such. */
const BUFFERED_REPLY = 64 * 1024;
/** An error, or a reply that may turn out to be one, is read whole up to this size. */
const INSPECTED_REPLY = 1024 * 1024;

/** A protocol's reading of a reply: of its whole body, or of each of its events. */
export interface ReplyReader {
  /** If false it only looks: the bytes pass as they came, and unread if there are too many. */
  mustRead: boolean;
  /** Whether a reply that it only looks at is waited for up to the size of one that must be read. */
  readsLarge?: boolean;
  /** Given in place of the reply, whatever its body. */
  withheld?: Refusal;
  /** Given in place of a reply that must be read and cannot be. Without it, that is a fault. */
  unreadable?: Refusal;
  /** The text to pass on, or null if this one cannot be read. */
  read(text: string): string | null | Promise<string | null>;
  /** What the texts read so far say of the call. Null leaves it to the HTTP status. */
  outcome(): ExecutionStatus | null;
  /** The one JSON text that answers the call, where the reply may hold others. It is what a retry gets. */
  answer?(): string | null;
  /** Whether the answer only says that the call goes on, as a task. */
  goesOn?(): boolean;
}

export interface Relay {
  method: string;
  /** The agent's copy. They are corrected if the body is changed. */
  headers: Headers;
  reader: ReplyReader | null;
  /** Whether to read on after the client has left, for the call's true outcome. */
  drains: boolean;
  /** Whether a retry could recover the reply. An SDK retries only if it has got no part of one. */
  isResendable?: boolean;
  /** Sees the bytes that the agent gets, also after it has left. */
  onBytes?(bytes: Uint8Array): void;
  /** Ends the upstream's connection. */
  hangUp(): void;
}

interface RelayedBody {
  body: Uint8Array | ReadableStream | null | Refusal;
  /** The hash of the upstream's bytes once they have all come; null if they were cut short. */
  hash: Promise<string | null>;
}

function lengthOf(headers: Headers): number {
  return Number(headers.get("content-length") ?? Number.NaN);
}

/** How many bytes to wait for before the agent gets the first. */
function bytesToBuffer(status: number, { headers, reader, isResendable }: Relay): number {
  if (reader?.mustRead || reader?.readsLarge) return isEventStream(headers) ? -1 : MAX_DECODED_REPLY;
  if (lengthOf(headers) <= BUFFERED_REPLY) return BUFFERED_REPLY;
  return (reader || isResendable || status >= 400) && !isEventStream(headers) ? INSPECTED_REPLY : -1;
}

function unreadable({ reader }: Relay): Refusal {
  if (!reader?.unreadable) throw new Error("A reply that must be read cannot be.");
  return reader.unreadable;
}

/** The upstream's own bytes, unless there is something in them to change. Null if they cannot be decompressed. */
async function relayWhole(bytes: Uint8Array, secrets: string[], relay: Relay): Promise<RelayedBody | null> {
  const { headers, reader } = relay;
  const plain = bytes.byteLength > 0 && (reader || secrets.length > 0) ? decodeReply(bytes, headers) : bytes;
  if (!plain) return null;
  const hash = Promise.resolve(hashBytes(bytes));
  let changed = maskEchoes(plain, secrets);
  if (reader) {
    const text = await reader.read(new TextDecoder().decode(changed ?? plain));
    if (text === null) return { body: unreadable(relay), hash };
    const edited = Buffer.from(text);
    // Masked again, since writing JSON anew can undo an escape that hid an echo.
    if (reader.mustRead && (plain !== bytes || !edited.equals(changed ?? plain)))
      changed = maskEchoes(edited, secrets) ?? edited;
  }
  if (changed) describeEditedBody(headers, changed);
  return { body: changed ?? (bytes.byteLength > 0 ? bytes : null), hash };
}

async function relayBody(
  context: CallerContext,
  { response, secrets }: Sent,
  relay: Relay,
): Promise<RelayedBody> {
  const { headers, reader } = relay;
  if (reader?.withheld) {
    await response.body?.cancel();
    return { body: reader.withheld, hash: Promise.resolve(null) };
  }
  const isByEvent = reader?.mustRead === true && isEventStream(headers);
  // One read costs far less than a stream does.
  const isSmall =
    !response.body ||
    relay.method === "HEAD" ||
    (framedLength(response.headers) <= BUFFERED_REPLY && !isByEvent);
  const small = isSmall ? await response.bytes() : null;
  const quick = small && (await relayWhole(small, secrets, relay));
  if (quick) return quick;

  const chunks = new Chunks(
    small || !response.body ? new Blob([small ?? ""]).stream() : response.body,
    lengthOf(headers),
  );
  for (let left = bytesToBuffer(response.status, relay); left >= 0; ) {
    const chunk = await chunks.read();
    const whole = !chunk && (await relayWhole(Buffer.concat(chunks.early), secrets, relay));
    if (whole) return whole;
    if (!chunk) break;
    chunks.early.push(chunk);
    left -= chunk.byteLength;
  }
  if (reader?.mustRead && !isByEvent) {
    await chunks.cancel();
    return { body: unreadable(relay), hash: Promise.resolve(null) };
  }
  if (isByEvent) {
    headers.delete("content-length");
    headers.set("X-Accel-Buffering", "no");
  }
  const length = lengthOf(headers);
  const { readable, writable } = Number.isNaN(length)
    ? new IdentityTransformStream()
    : new FixedLengthStream(length);
  const filter = isByEvent
    ? decompressing(eventFilter(reader, secrets), headers)
    : echoFilter(secrets, headers);
  return { body: readable, hash: pump(context, chunks, writable.getWriter(), { ...relay, filter }) };
}

/** Passes a reply on, hashing it and masking echoes of the credential. Throws if what it waits for is cut short. */
export async function relayReply(
  context: CallerContext,
  sent: Sent,
  relay: Relay,
): Promise<{ reply: Response | Refusal; hash: Promise<string | null> }> {
  const { body, hash } = await relayBody(context, sent, relay);
  if (isRefusal(body)) return { reply: body, hash };
  if (body instanceof Uint8Array) relay.onBytes?.(body);
  const { status, statusText } = sent.response;
  const init = {
    status,
    statusText: echoTest(sent.secrets)(statusText) ? "" : statusText,
    headers: relay.headers,
  };
  return { reply: new Response(body, { ...init, encodeBody: "manual" }), hash };
}
