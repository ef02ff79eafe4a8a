import { createHash, randomUUID } from "node:crypto";
import canonicalize from "canonicalize";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

const sha256 = (data) => `sha256:${createHash("sha256").update(data).digest("hex")}`;

/** The documented request digest, worked out with none of the gateway's code. */
export function contractDigest({ upstream, method, path, query = "", headers = {}, body = "" }) {
  return sha256(canonicalize({ upstream, method, path, query, headers, body: sha256(body) }));
}

/** An outside approval system. `entry` is its item for the policy's `issuers`. */
export async function createIssuer({
  iss = "https://approvals.example",
  alg = "Ed25519",
  operations = ["pay.*"],
} = {}) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  return {
    entry: JSON.stringify({ iss, operations, jwks: { keys: [await exportJWK(publicKey)] } }),
    sign(sub, request, claims = {}, header = {}) {
      const iat = claims.iat ?? Math.floor(Date.now() / 1000);
      return new SignJWT({
        iss,
        aud: "acme",
        sub,
        jti: randomUUID(),
        iat,
        exp: iat + 600,
        request_digest: contractDigest(request),
        ...claims,
      })
        .setProtectedHeader({ alg, typ: "countersign+jwt", ...header })
        .sign(privateKey);
    },
  };
}
