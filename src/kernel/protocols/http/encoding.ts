import type { Transform } from "node:stream";
import * as zlib from "node:zlib";

export interface Decoder {
  /** Throws a `RangeError` past the limit. */
  whole(bytes: Uint8Array, options: { maxOutputLength: number }): Uint8Array;
  stream(): Transform;
}

const gzip: Decoder = { whole: zlib.gunzipSync, stream: zlib.createGunzip };

/** By `Content-Encoding`. */
export const DECODERS = new Map<string, Decoder>([
  ["gzip", gzip],
  ["x-gzip", gzip],
  ["deflate", { whole: zlib.inflateSync, stream: zlib.createInflate }],
  ["br", { whole: zlib.brotliDecompressSync, stream: zlib.createBrotliDecompress }],
]);

/** An `Accept-Encoding` without the codings in which the gateway could not see an echoed credential. */
export function inspectableEncodings(accepted: string): string {
  const kept = accepted.split(",").filter((entry) => {
    const coding = entry.replace(/;.*/, "").trim().toLowerCase();
    return coding === "identity" || DECODERS.has(coding);
  });
  return kept.join(",").trim() || "identity";
}
