import { createHash, hash } from "node:crypto";
import { canonicalRecord } from "./json/canonical.ts";

export function hashBytes(data: string | Uint8Array): string {
  return `sha256:${hash("sha256", data, "hex")}`;
}

/** Of the pieces joined. */
export function hashPieces(pieces: string[]): string {
  return `sha256:${pieces.reduce((sum, piece) => sum.update(piece), createHash("sha256")).digest("hex")}`;
}

/** Of the value's canonical JSON. */
export function hashJson(value: unknown): string {
  return hashBytes(canonicalRecord(value));
}

/** The same for a policy file however its editor ends lines or marks its encoding. */
export function hashPolicy(text: string): string {
  return hashBytes(text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"));
}
