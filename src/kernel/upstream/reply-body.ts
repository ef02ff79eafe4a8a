import { Buffer } from "node:buffer";
import { DECODERS, type Decoder } from "../protocols/http/encoding.ts";
import { EchoMask, hasEcho } from "./echoes.ts";

/** The most that a reply may unfold to in memory. */
export const MAX_DECODED_REPLY = 16 * 1024 * 1024;

/** Stands between a streamed reply and the agent. A throw cuts the reply off. */
export interface ReplyFilter {
  push(chunk: Uint8Array): Uint8Array | Promise<Uint8Array>;
  end(): Uint8Array;
}

function decoderOf(headers: Headers): Decoder | undefined {
  // A range from the middle of a compressed file cannot be unfolded by itself.
  if (/^bytes [1-9]/.test(headers.get("content-range") ?? "")) return undefined;
  return DECODERS.get(headers.get("content-encoding")?.toLowerCase() ?? "");
}

export function hasUnknownEncoding(headers: Headers): boolean {
  return (headers.get("content-encoding") ?? "identity") !== "identity" && !decoderOf(headers);
}

/** Compressed bytes cannot be masked. They pass unchanged while a copy is unfolded, and an echo ends the reply. */
function watchCompressed(mask: EchoMask, decoder: Decoder): ReplyFilter {
  const unfolding = decoder.stream().on("data", (chunk: Uint8Array) => mask.push(chunk));
  const waiting: Uint8Array[] = [];
  return {
    async push(chunk) {
      await feed(unfolding, chunk);
      if (mask.found) throw new Error("The reply repeats the credential.");
      waiting.push(chunk);
      return Buffer.concat(mask.isHolding ? [] : waiting.splice(0));
    },
    end: () => Buffer.concat(waiting),
  };
}

/** Null when there is no credential to keep out. */
export function echoFilter(secrets: string[], headers: Headers): ReplyFilter | null {
  const mask = new EchoMask(secrets);
  if (mask.isIdle) return null;
  const decoder = decoderOf(headers);
  return decoder ? watchCompressed(mask, decoder) : mask;
}

/** A whole reply without its `Content-Encoding`, or null if it cannot be unfolded within the limit. */
export function decodeReply(bytes: Uint8Array, headers: Headers): Uint8Array | null {
  try {
    return decoderOf(headers)?.whole(bytes, { maxOutputLength: MAX_DECODED_REPLY }) ?? bytes;
  } catch {
    return null;
  }
}

/** The bytes with every echo masked, or null if they hold none. */
export function maskEchoes(bytes: Uint8Array, secrets: string[]): Uint8Array | null {
  if (!hasEcho(bytes, secrets)) return null;
  const mask = new EchoMask(secrets);
  return Buffer.concat([mask.push(new Uint8Array(bytes)), mask.end()]);
}

export const CHECKSUM_HEADER = /^((content-|repr-)?digest|content-md5|x-amz-(crc32|checksum-.*))$/;

/** Makes the headers true of a body that has been unfolded and changed. */
export function describeEditedBody(headers: Headers, body: Uint8Array): void {
  if (decoderOf(headers)) headers.delete("content-encoding");
  for (const name of [...headers.keys()]) if (CHECKSUM_HEADER.test(name)) headers.delete(name);
  headers.set("content-length", String(body.byteLength));
}

/** Decompresses a stream before a filter that must read it. The headers then say that it is plain. */
export function decompressing(filter: ReplyFilter, headers: Headers): ReplyFilter {
  const decoder = decoderOf(headers);
  if (!decoder) return filter;
  headers.delete("content-encoding");
  const plain: Uint8Array[] = [];
  let size = 0;
  const unfolding = decoder.stream();
  unfolding.on("data", (chunk: Uint8Array) => {
    size += chunk.byteLength;
    if (size > MAX_DECODED_REPLY) unfolding.destroy(new RangeError("A chunk decompresses to too much."));
    else plain.push(chunk);
  });
  return {
    async push(chunk) {
      size = 0;
      await feed(unfolding, chunk);
      return filter.push(Buffer.concat(plain.splice(0)));
    },
    end: () => filter.end(),
  };
}

async function feed(unfolding: ReturnType<Decoder["stream"]>, chunk: Uint8Array): Promise<void> {
  await new Promise((resolve, reject) => {
    unfolding.removeAllListeners("error").on("error", reject);
    unfolding.write(chunk, (error) => (error ? reject(error) : resolve(null)));
  });
  while (unfolding.read() !== null);
}
