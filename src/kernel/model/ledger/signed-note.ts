import { Buffer } from "node:buffer";
import { hash, type KeyObject } from "node:crypto";
import { type Signer, verifySignature } from "../token/signing.ts";

// C2SP signed-note, with Ed25519 keys.

const ED25519 = Buffer.of(1);
const KEY_ID_LENGTH = 4;
const MAX_SIGNATURES = 100;
const SIGNATURE_LINE = /^— ([^\s+]+) ([A-Za-z0-9+/]+={0,2})$/;

function keyId(name: string, x: string): Buffer {
  const named = Buffer.concat([Buffer.from(`${name}\n`), ED25519, Buffer.from(x, "base64url")]);
  return hash("sha256", named, "buffer").subarray(0, KEY_ID_LENGTH);
}

/** `text` ends in a newline. */
export function signNote(text: string, name: string, signer: Signer): string {
  const signature = Buffer.concat([
    keyId(name, signer.publicJwk.x),
    Buffer.from(signer.sign(text), "base64url"),
  ]);
  return `${text}\n— ${name} ${signature.toString("base64")}\n`;
}

/** The note's text, if one of the keys signed it under that name. Other signatures, such as a witness's, are ignored. */
export function openNote(note: string, name: string, keys: Iterable<KeyObject>): string | null {
  const blank = note.lastIndexOf("\n\n");
  if (blank === -1 || !note.endsWith("\n") || /[^\P{Cc}\n]/u.test(note)) return null;
  const text = note.slice(0, blank + 1);
  const lines = note.slice(blank + 2, -1).split("\n");
  if (lines.length > MAX_SIGNATURES || !lines.every((line) => SIGNATURE_LINE.test(line))) return null;

  for (const key of keys) {
    const id = keyId(name, key.export({ format: "jwk" }).x ?? "");
    for (const line of lines) {
      const [, signer, encoded = ""] = SIGNATURE_LINE.exec(line) ?? [];
      const bytes = Buffer.from(encoded, "base64");
      if (signer !== name || !id.equals(bytes.subarray(0, KEY_ID_LENGTH))) continue;
      return verifySignature(key, text, bytes.subarray(KEY_ID_LENGTH).toString("base64url")) ? text : null;
    }
  }
  return null;
}
