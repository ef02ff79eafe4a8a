import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import type { PublicKeyCredentialCreationOptionsJSON } from "@simplewebauthn/server";
import * as z from "zod";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { type ControlSnapshot, LEDGER_PREFIX } from "../../../kernel/control/snapshot.ts";
import {
  base64url,
  type PasskeyCredential,
  passkeyJwkSchema,
} from "../../../kernel/model/passkey/assertion.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { errorMessage, quoted } from "../../../kernel/model/text.ts";

/** COSE's numbers for Ed25519, ES256 and RS256. */
const ALGORITHMS = [-8, -7, -257];

export const passkeyAttestationSchema = z.object({
  credential_id: base64url,
  client_data: base64url,
  attestation: z.base64url().max(16_384),
});

export function registrationOptions(
  snapshot: ControlSnapshot,
  person: string,
  challenge: string,
): PublicKeyCredentialCreationOptionsJSON {
  const gateway = snapshot.get(LEDGER_PREFIX);
  return {
    challenge,
    rp: { name: `Countersign (${gateway})` },
    user: { id: hash("sha256", `${gateway} ${person}`, "base64url"), name: person, displayName: person },
    pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
    authenticatorSelection: {
      residentKey: "required",
      requireResidentKey: true,
      userVerification: "required",
    },
    excludeCredentials: snapshot
      .get(passkeysOf(person))
      .map(({ credential_id }) => ({ type: "public-key", id: credential_id })),
  };
}

/** The ledger holds a JWK, which any auditor's tools can read. The labels are those of RFC 9053 and RFC 8230. */
function jwkOf(cose: Map<number, unknown>): unknown {
  const bytes = (label: number): string =>
    Buffer.from(z.instanceof(Uint8Array).parse(cose.get(label))).toString("base64url");
  const [type, curve] = [cose.get(1), cose.get(-1)];
  if (type === 1 && curve === 6) return { kty: "OKP", crv: "Ed25519", x: bytes(-2) };
  if (type === 2 && curve === 1) return { kty: "EC", crv: "P-256", x: bytes(-2), y: bytes(-3) };
  return type === 3 ? { kty: "RSA", n: bytes(-1), e: bytes(-2) } : null;
}

export async function verifyRegistration(
  { credential_id, client_data, attestation }: z.infer<typeof passkeyAttestationSchema>,
  { origin, challenge }: { origin: string; challenge: string },
): Promise<PasskeyCredential | Refusal> {
  // Loaded here, so that an isolate which only passes calls never pays for starting it.
  const { verifyRegistrationResponse } = await import("@simplewebauthn/server");
  const { isoCBOR } = await import("@simplewebauthn/server/helpers");
  try {
    const { registrationInfo } = await verifyRegistrationResponse({
      response: {
        id: credential_id,
        rawId: credential_id,
        type: "public-key",
        clientExtensionResults: {},
        response: { clientDataJSON: client_data, attestationObject: attestation },
      },
      expectedChallenge: challenge,
      expectedOrigin: origin,
      expectedRPID: new URL(origin).hostname,
      supportedAlgorithmIDs: ALGORITHMS,
    });
    if (!registrationInfo) return refuse("bad_request", "The new passkey's attestation is wrong.");
    const { id, publicKey } = registrationInfo.credential;
    const public_key = passkeyJwkSchema.safeParse(jwkOf(isoCBOR.decodeFirst(publicKey))).data;
    return public_key
      ? { credential_id: id, public_key, origin }
      : refuse("bad_request", "The new passkey must be an Ed25519, P-256 or RSA key.");
  } catch (error) {
    return refuse("bad_request", `The new passkey was not accepted: ${quoted(errorMessage(error))}.`);
  }
}
