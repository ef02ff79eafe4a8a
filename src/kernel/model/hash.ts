import { hash } from "node:crypto";
import { canonicalJson } from "./json/canonical.ts";

export function hashBytes(data: string | Uint8Array): string {
  return `sha256:${hash("sha256", data, "hex")}`;
}

/** The contract's `H(x)`. */
export function hashJson(value: unknown): string {
  return hashBytes(canonicalJson(value));
}

/** The same for a policy file however its editor ends lines or marks its encoding. */
export function hashPolicy(text: string): string {
  return hashBytes(text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n"));
}
