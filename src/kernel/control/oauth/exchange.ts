import { Buffer } from "node:buffer";
import * as z from "zod";
import type { OAuthCredential } from "../../model/policy/schema/credential.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { MINUTE, SECOND } from "../../model/time.ts";
import type { Clock } from "../../runtime/clock.ts";

const TIMEOUT = 10 * SECOND;
/** For a token whose issuer does not say. A 401 ends it sooner. */
const ASSUMED_LIFE_SECONDS = 3600;

export interface AccessToken {
  value: string;
  /** A little before it expires, so that it outlives the call that carries it. */
  renewAt: number;
}

export interface OAuthGrant {
  credential: OAuthCredential;
  clientSecret: string | null;
  refreshToken: string | null;
}

export interface Tokens {
  access: AccessToken;
  /** The one to use next time. */
  refreshToken: string | null;
}

const replySchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().min(0).nullish(),
  refresh_token: z.string().nullish(),
});

/** Only the codes of RFC 6749 are repeated: anything else in an error could echo a secret. */
const errorSchema = z.object({
  error: z.enum([
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
  ]),
});

function requestFor({ credential, clientSecret, refreshToken }: OAuthGrant): RequestInit {
  const body = new URLSearchParams();
  const headers: Record<string, string> = { accept: "application/json" };
  if (credential.type === "oauth_client_credentials") {
    body.set("grant_type", "client_credentials");
    if (credential.scope) body.set("scope", credential.scope);
    if (credential.audience) body.set("audience", credential.audience);
  } else {
    body.set("grant_type", "refresh_token");
    body.set("refresh_token", refreshToken ?? "");
  }
  if (clientSecret !== null && credential.client_auth === "basic") {
    const pair = [credential.client_id, clientSecret].map(encodeURIComponent).join(":");
    headers.authorization = `Basic ${Buffer.from(pair).toString("base64")}`;
  } else {
    body.set("client_id", credential.client_id);
    if (clientSecret !== null) body.set("client_secret", clientSecret);
  }
  return { method: "POST", headers, body, redirect: "manual" };
}

/** Asks the token endpoint, once. */
export async function exchange(clock: Clock, grant: OAuthGrant): Promise<Tokens | Refusal> {
  const { token_url } = grant.credential;
  const failed = (what: string): Refusal =>
    refuse("unavailable", `The token endpoint at ${new URL(token_url).host} ${what}.`);
  const askedAt = clock.now();
  const timeout = new AbortController();
  const stopTimer = clock.after(TIMEOUT, () => timeout.abort());
  const response = await fetch(token_url, { ...requestFor(grant), signal: timeout.signal }).catch(() => null);
  const json: unknown = await response?.json().catch(() => null);
  stopTimer();
  if (!response) return failed("did not answer");
  const reply = replySchema.safeParse(json).data;
  if (!response.ok || !reply) {
    const code = errorSchema.safeParse(json).data?.error;
    return failed(`answered ${response.status} with ${code ?? "no access token"}`);
  }
  const life = (reply.expires_in ?? ASSUMED_LIFE_SECONDS) * SECOND;
  return {
    access: { value: reply.access_token, renewAt: askedAt + life - Math.min(MINUTE, life / 2) },
    refreshToken: grant.refreshToken === null ? null : reply.refresh_token || grant.refreshToken,
  };
}
