import { Buffer } from "node:buffer";
import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  sign,
  verify,
} from "node:crypto";
import * as z from "zod";
import { canonicalJson } from "../json/canonical.ts";
import type { PublicJwk } from "../principal.ts";

const keyBytes = z.string().regex(/^[\w-]{43}$/, "must be 32 bytes in base64url");

export const publicJwkSchema = z.object({ kty: z.literal("OKP"), crv: z.literal("Ed25519"), x: keyBytes });
export const privateJwkSchema = publicJwkSchema.extend({ d: keyBytes });
export type PrivateJwk = z.infer<typeof privateJwkSchema>;

export interface PublishedJwk extends PublicJwk {
  kid: string;
}

/** A key with the time in which it signed. */
export interface DatedJwk extends PublishedJwk {
  active_from?: string;
  retired_at?: string;
}

/** The secret `RETIRED_KEYS`. It leaves out what every key has in common, since a secret holds only 5 KB. */
export const retiredKeysSchema = z.array(
  z.object({ x: keyBytes, active_from: z.iso.datetime().optional(), retired_at: z.iso.datetime() }),
);

/** Synchronous, so that it can sign inside a transaction. */
export interface Signer {
  kid: string;
  publicJwk: PublishedJwk;
  /** Ed25519 over the text's UTF-8, in base64url. */
  sign(text: string): string;
}

export function generateSigningKey(): PrivateJwk {
  return privateJwkSchema.parse(generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" }));
}

/** The RFC 7638 thumbprint. */
export function thumbprint({ crv, kty, x }: PublicJwk): string {
  return hash("sha256", canonicalJson({ crv, kty, x }), "base64url");
}

export function createSigner(jwk: PrivateJwk): Signer {
  const key = createPrivateKey({ key: jwk, format: "jwk" });
  const kid = thumbprint(jwk);
  return {
    kid,
    publicJwk: { kty: jwk.kty, crv: jwk.crv, x: jwk.x, kid },
    sign: (text) => sign(null, Buffer.from(text), key).toString("base64url"),
  };
}

export function importPublicKey({ kty, crv, x }: PublicJwk): KeyObject {
  return createPublicKey({ key: { kty, crv, x }, format: "jwk" });
}

export function verifySignature(key: KeyObject, text: string, signature: string): boolean {
  const bytes = Buffer.from(signature, "base64url");
  // A respelled signature decodes to the same bytes, but it is still an edit.
  return (
    bytes.length === 64 &&
    bytes.toString("base64url") === signature &&
    verify(null, Buffer.from(text), key, bytes)
  );
}

export const jwksSchema = z.object({
  keys: z
    .array(
      publicJwkSchema.extend({ kid: z.string(), retired_at: z.iso.datetime({ offset: true }).nullish() }),
    )
    .min(1),
});

export interface TrustedKeys extends ReadonlyMap<string, KeyObject> {
  /** When each retired key was marked so, by its `kid`. */
  retiredAt?: ReadonlyMap<string, number>;
}

export function trustKeys({
  keys,
}: {
  keys: (PublishedJwk & { retired_at?: string | null })[];
}): TrustedKeys {
  const retiredAt = new Map(
    keys.flatMap(({ kid, retired_at }) => (retired_at ? [[kid, Date.parse(retired_at)]] : [])),
  );
  return Object.assign(new Map(keys.map((jwk) => [jwk.kid, importPublicKey(jwk)])), { retiredAt });
}
