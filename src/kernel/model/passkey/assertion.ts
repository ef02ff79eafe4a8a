import { Buffer } from "node:buffer";
import { createPublicKey, hash, verify } from "node:crypto";
import * as z from "zod";
import { parseJsonBytes } from "../json/parse.ts";
import { isRefusal } from "../refusal.ts";

export const base64url = z.base64url().min(1).max(4096);

export const passkeyJwkSchema = z.discriminatedUnion("kty", [
  z.strictObject({ kty: z.literal("OKP"), crv: z.literal("Ed25519"), x: base64url }),
  z.strictObject({ kty: z.literal("EC"), crv: z.literal("P-256"), x: base64url, y: base64url }),
  z.strictObject({ kty: z.literal("RSA"), n: base64url, e: base64url }),
]);

/** The public half of a passkey, and the origin at which it was enrolled. */
export const passkeyCredentialSchema = z.object({
  credential_id: base64url,
  public_key: passkeyJwkSchema,
  origin: z.url(),
});

/** WebAuthn's three byte strings, as the browser gave them. */
export const assertionSchema = z.object({
  credential_id: base64url,
  authenticator_data: base64url,
  client_data: base64url,
  signature: base64url,
});

type PasskeyJwk = z.infer<typeof passkeyJwkSchema>;
export type PasskeyCredential = z.infer<typeof passkeyCredentialSchema>;
export type PasskeyAssertion = z.infer<typeof assertionSchema>;

const clientDataSchema = z.object({
  type: z.literal("webauthn.get"),
  challenge: z.string(),
  origin: z.string(),
  crossOrigin: z.literal(false).optional(),
});

const FLAGS_AT = 32;
const PRESENT_AND_VERIFIED = 0b101;

/** The challenge that stands for a text. */
export function challengeFor(text: string): string {
  return hash("sha256", text, "base64url");
}

/** A local gateway may come back on another port, and its passkeys should still work. */
function isSameSite(origin: string, enrolledAt: string): boolean {
  return (
    origin === enrolledAt || [origin, enrolledAt].every((url) => URL.parse(url)?.hostname === "localhost")
  );
}

function isSignedBy(jwk: PasskeyJwk, data: Buffer, signature: Buffer): boolean {
  try {
    const key = createPublicKey({ key: jwk, format: "jwk" });
    return verify(jwk.kty === "OKP" ? null : "sha256", data, key, signature);
  } catch {
    return false;
  }
}

/**
 * Completes "The passkey's answer …", or is null for a good one. The gateway and `countersign verify`
 * share it, so that what one accepts the other does.
 */
export function assertionProblem(
  assertion: PasskeyAssertion,
  { public_key, origin }: PasskeyCredential,
  challenge: string,
): string | null {
  const clientBytes = Buffer.from(assertion.client_data, "base64url");
  const authenticatorData = Buffer.from(assertion.authenticator_data, "base64url");
  const json = parseJsonBytes(clientBytes, "The client data");
  const client = isRefusal(json) ? undefined : clientDataSchema.safeParse(json.value).data;
  if (!client) return "is not a WebAuthn assertion";
  if (client.challenge !== challenge) return "was given for something else";
  const rpIdHash = hash("sha256", new URL(origin).hostname, "buffer");
  if (!isSameSite(client.origin, origin) || !rpIdHash.equals(authenticatorData.subarray(0, FLAGS_AT)))
    return "was given to another site";
  if (((authenticatorData[FLAGS_AT] ?? 0) & PRESENT_AND_VERIFIED) !== PRESENT_AND_VERIFIED)
    return "was given without a fingerprint, face or PIN";
  const signed = Buffer.concat([authenticatorData, hash("sha256", clientBytes, "buffer")]);
  return isSignedBy(public_key, signed, Buffer.from(assertion.signature, "base64url"))
    ? null
    : "has a wrong signature";
}
