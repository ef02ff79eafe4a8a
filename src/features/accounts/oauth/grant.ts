import { decodeJwt } from "jose";
import {
  authorizationCodeGrantRequest,
  introspectionRequest,
  refreshTokenGrantRequest,
  revocationRequest,
} from "oauth4webapi";
import * as z from "zod";
import { shorten } from "../../../kernel/model/text.ts";
import { MINUTE, SECOND } from "../../../kernel/model/time.ts";
import type { Platform } from "../../../kernel/runtime/host.ts";
import { clientAuthOf, type GatewayClient } from "./client.ts";
import type { Authority } from "./discovery.ts";
import { BOUNDED, boundedFetch, jsonOrNull, UpstreamAuthFault } from "./transport.ts";

/** Who asks whom for tokens. It is fixed when a person connects, so that no later metadata can redirect a refresh token. */
export interface TokenSource extends Pick<Authority, "server" | "resource"> {
  client: GatewayClient;
  /** Where the vault keeps the client for others to use, if the gateway registered it. */
  registration?: string;
}

export interface UpstreamTokens {
  access: string;
  refresh: string | null;
  /** A little before the access token expires, so that it outlives the call that carries it. Null if it does not. */
  renewAt: number | null;
}

export interface UpstreamGrant extends TokenSource {
  tokens: UpstreamTokens;
}

/** Read here and not by the library, since well-known services give an error with a 200, or a `token_type` of their own. */
const tokenReplySchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().min(0).nullish(),
  refresh_token: z.string().nullish(),
  id_token: z.string().nullish(),
  scope: z.string().nullish().catch(null),
});

/** Only a short word is repeated: anything else in an error could echo a secret. */
const errorReplySchema = z.object({ error: z.string().regex(/^[a-z_]{1,40}$/) });

type TokenReply = z.infer<typeof tokenReplySchema>;

async function readTokenReply({ server }: TokenSource, response: Response): Promise<TokenReply> {
  const json = await jsonOrNull(response);
  const reply = tokenReplySchema.safeParse(json).data;
  if (response.ok && reply) return reply;
  const code = errorReplySchema.safeParse(json).data?.error;
  throw new UpstreamAuthFault(
    `The token endpoint at ${new URL(server.token_endpoint).host} answered ${response.status} with ${code ?? "no access token"}.`,
    response.status < 500 ? code : undefined,
  );
}

function tokensOf(reply: TokenReply, askedAt: number, formerRefresh: string | null): UpstreamTokens {
  const life = (reply.expires_in ?? 0) * SECOND;
  return {
    access: reply.access_token,
    refresh: reply.refresh_token || formerRefresh,
    renewAt: life > 0 ? askedAt + life - Math.min(MINUTE, life / 2) : null,
  };
}

function optionsFor({ resource }: TokenSource): typeof BOUNDED & { additionalParameters: string[][] } {
  return { ...BOUNDED, additionalParameters: resource ? [["resource", resource]] : [] };
}

export interface Redeemed {
  tokens: UpstreamTokens;
  /** What was granted, where that differs from what was asked for. */
  scope: string | null;
  idToken: string | null;
}

/** `answer` comes from `validateAuthResponse`. */
export async function redeemUpstreamCode(
  { env, clock }: Platform,
  source: TokenSource,
  { answer, redirectUri, verifier }: { answer: URLSearchParams; redirectUri: string; verifier: string },
): Promise<Redeemed> {
  const { server, client } = source;
  const askedAt = clock.now();
  const response = await authorizationCodeGrantRequest(
    server,
    { client_id: client.client_id },
    clientAuthOf(env, client),
    answer,
    redirectUri,
    verifier,
    optionsFor(source),
  );
  const reply = await readTokenReply(source, response);
  return {
    tokens: tokensOf(reply, askedAt, null),
    scope: reply.scope ?? null,
    idToken: reply.id_token ?? null,
  };
}

export async function refreshUpstreamTokens(
  { env, clock }: Platform,
  source: TokenSource,
  refresh: string,
): Promise<UpstreamTokens> {
  const { server, client } = source;
  const askedAt = clock.now();
  const response = await refreshTokenGrantRequest(
    server,
    { client_id: client.client_id },
    clientAuthOf(env, client),
    refresh,
    optionsFor(source),
  );
  return tokensOf(await readTokenReply(source, response), askedAt, refresh);
}

/** RFC 7009, where the server offers it. */
export async function revokeUpstreamGrant(
  { env }: Platform,
  { server, client, tokens }: UpstreamGrant,
): Promise<void> {
  if (!server.revocation_endpoint) return;
  const token = tokens.refresh ?? tokens.access;
  await revocationRequest(server, { client_id: client.client_id }, clientAuthOf(env, client), token, BOUNDED);
}

export interface TokenHolder {
  subject: string;
  name: string | null;
}

const text = z.string().min(1).optional().catch(undefined);
const holderSchema = z.object({
  sub: text,
  id: z
    .union([z.string().min(1), z.int()])
    .optional()
    .catch(undefined),
  preferred_username: text,
  login: text,
  username: text,
  email: text,
});

function holderIn(claims: unknown): TokenHolder | null {
  const { sub, id, preferred_username, login, username, email } = holderSchema.safeParse(claims).data ?? {};
  const [subject, name] = [sub ?? id, preferred_username ?? login ?? username ?? email];
  return subject === undefined ? null : { subject: String(subject), name: name ? shorten(name, 100) : null };
}

/** It came straight from the token endpoint, so its signature would add nothing. */
function claimsOf(token: string | null): unknown {
  try {
    return token && decodeJwt(token);
  } catch {
    return null;
  }
}

/** Whose account the tokens are for, if the upstream has any way to say. */
export async function holderOfTokens(
  { env }: Platform,
  { server, client }: TokenSource,
  { tokens: { access }, idToken }: Redeemed,
  userinfoUrl: string | undefined,
): Promise<TokenHolder | null> {
  if (userinfoUrl) {
    const response = await boundedFetch(userinfoUrl, { headers: { authorization: `Bearer ${access}` } });
    const holder = response.ok && holderIn(await jsonOrNull(response));
    if (holder) return holder;
    throw new UpstreamAuthFault(
      `The policy's userinfo_url answered ${response.status}, with no "sub" or "id".`,
    );
  }
  const known = holderIn(claimsOf(idToken)) ?? holderIn(claimsOf(access));
  if (known || !server.introspection_endpoint) return known;
  // Many servers let only their own APIs ask.
  return introspectionRequest(
    server,
    { client_id: client.client_id },
    clientAuthOf(env, client),
    access,
    BOUNDED,
  )
    .then(async (response) => (response.ok ? holderIn(await jsonOrNull(response)) : null))
    .catch(() => null);
}
