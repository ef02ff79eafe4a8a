import { Buffer } from "node:buffer";
import { compactVerify, decodeJwt, decodeProtectedHeader, type JWK } from "jose";
import * as z from "zod";
import { parseJsonBytes } from "../json/parse.ts";
import { isRefusal, type Refusal, refuse } from "../refusal.ts";
import { quoted } from "../text.ts";
import { CLOCK_LEEWAY, DAY, SECOND, timestamp } from "../time.ts";
import type { Signer } from "./signing.ts";

export const TOKEN_TYPE = "countersign+jwt";
const MAX_TOKEN_LENGTH = 8192;
export const MAX_TOKEN_LIFE = DAY;

const seconds = z.number().min(0).max(1e11);
const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/);

const claimsSchema = z.object({
  iss: z.string(),
  aud: z.union([z.string(), z.array(z.string())]),
  sub: z.string(),
  jti: z.string().min(1).max(256),
  iat: seconds,
  exp: seconds,
  nbf: seconds.optional(),
  request_digest: digest,
  max_uses: z.int().min(1).optional(),
  action_hash: digest.optional(),
  /** In the gateway's own: how often an approval of the action had been withdrawn. */
  withdrawals: z.int().optional(),
});

export type TokenClaims = z.infer<typeof claimsSchema>;

export function ownIssuer(gateway: string): string {
  return `countersign:${gateway}`;
}

export function signJwt(signer: Signer, typ: string, claims: object): string {
  const signed = [{ alg: "Ed25519", typ, kid: signer.kid }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${signer.sign(signed)}`;
}

export interface TokenExpectation {
  gateway: string;
  agent: string;
  now: number;
  /** Keys must be the same objects from call to call, as jose caches their import by identity. */
  keysOf(issuer: string): readonly JWK[] | undefined;
}

/** Checks all that a token says about itself. Whether it fits the request and is unspent is the gate's to judge. */
export async function verifyToken(token: string, expected: TokenExpectation): Promise<TokenClaims | Refusal> {
  const payload = await signedPayload(token, expected);
  if (isRefusal(payload)) return payload;
  const json = parseJsonBytes(payload, "The token");
  if (isRefusal(json)) return invalid(json.detail);
  const parsed = claimsSchema.safeParse(json.value);
  if (!parsed.success) {
    return invalid(`The token's claim "${parsed.error.issues[0]?.path.join(".")}" is missing or malformed.`);
  }
  const claims = parsed.data;
  if (![claims.aud].flat().includes(expected.gateway)) {
    return refuse("wrong_audience", `The token's audience is not this gateway, "${expected.gateway}".`);
  }
  if (claims.sub !== expected.agent) {
    return refuse("wrong_subject", `The token was not issued to "${expected.agent}".`);
  }
  return timeFault(claims, expected.now) ?? claims;
}

export function timeFault(claims: Pick<TokenClaims, "iat" | "exp" | "nbf">, now: number): Refusal | null {
  const start = Math.max(claims.iat, claims.nbf ?? 0) * SECOND;
  const end = claims.exp * SECOND;
  if (start > now + CLOCK_LEEWAY) {
    return refuse("token_not_yet_valid", `The token is not valid before ${timestamp(start)}.`);
  }
  if (now >= end) return refuse("token_expired", `The token expired at ${timestamp(end)}.`);
  if (end - claims.iat * SECOND > MAX_TOKEN_LIFE) return invalid("The token's life is longer than 24 hours.");
  return null;
}

function invalid(detail: string): Refusal {
  return refuse("token_invalid", detail);
}

async function signedPayload(token: string, expected: TokenExpectation): Promise<Uint8Array | Refusal> {
  if (token.length > MAX_TOKEN_LENGTH)
    return invalid(`The token is longer than ${MAX_TOKEN_LENGTH} characters.`);
  let header: ReturnType<typeof decodeProtectedHeader>;
  let issuer: unknown;
  try {
    header = decodeProtectedHeader(token);
    issuer = decodeJwt(token).iss;
  } catch {
    return invalid("The token is not a JWT.");
  }
  if (header.typ !== TOKEN_TYPE) return invalid(`The token's typ is not "${TOKEN_TYPE}".`);
  if (typeof issuer !== "string") return invalid("The token names no issuer.");
  const keys = expected.keysOf(issuer);
  if (!keys) return invalid(`The token's issuer ${quoted(issuer)} is not trusted for this operation.`);
  const algorithms = issuer === ownIssuer(expected.gateway) ? ["Ed25519"] : ["Ed25519", "EdDSA", "ES256"];
  if (!algorithms.includes(header.alg ?? ""))
    return invalid(`The token's alg must be ${algorithms.join(" or ")}.`);

  for (const key of keys) {
    if (key.kid !== undefined && header.kid !== undefined && key.kid !== header.kid) continue;
    const verified = await compactVerify(token, key, { algorithms }).catch(() => null);
    if (verified) return verified.payload;
  }
  return invalid("The token's signature does not match any key of its issuer.");
}
