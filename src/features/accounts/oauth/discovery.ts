import * as z from "zod";
import { POST_HEADERS } from "../../../kernel/model/mcp.ts";
import { LOOPBACK_HOST, secureUrlWithQuery } from "../../../kernel/model/policy/schema/common.ts";
import { quoted } from "../../../kernel/model/text.ts";
import type { AccountUse } from "../account.ts";
import { type BearerChallenge, readChallenge, scopeList } from "./challenge.ts";
import { boundedFetch, jsonOrNull, OAUTH_TIMEOUT, UpstreamAuthFault } from "./transport.ts";

const optional = <Value>(schema: z.ZodType<Value>): z.ZodType<Value | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);
const words = optional(z.array(z.string()));

const resourceSchema = z.object({
  resource: z.string(),
  authorization_servers: z.tuple([z.string()], z.string()),
  scopes_supported: words,
});

const serverSchema = z.object({
  issuer: z.string(),
  authorization_endpoint: z.string(),
  token_endpoint: z.string(),
  registration_endpoint: optional(z.string()),
  revocation_endpoint: optional(z.string()),
  introspection_endpoint: optional(z.string()),
  scopes_supported: words,
  code_challenge_methods_supported: words,
  token_endpoint_auth_methods_supported: words,
  client_id_metadata_document_supported: optional(z.boolean()),
  authorization_response_iss_parameter_supported: optional(z.boolean()),
});

type Metadata = z.infer<typeof serverSchema>;
export type UpstreamAuthServer = Partial<Metadata> &
  Pick<Metadata, "issuer" | "authorization_endpoint" | "token_endpoint">;

/** Where and for what a person is sent to authorize. */
export interface Authority {
  server: UpstreamAuthServer;
  /** False where the issuer's name is a guess, which a reply's `iss` cannot be held to. */
  knowsIssuer: boolean;
  resource: string | null;
  scope: string;
}

/** An address that a server named. Only an upstream on this machine may point at this machine. */
function checked(address: string, upstream: URL): URL {
  const url = secureUrlWithQuery.safeParse(address).success ? new URL(address) : null;
  if (url && (LOOPBACK_HOST.test(upstream.hostname) || !LOOPBACK_HOST.test(url.hostname))) return url;
  throw new UpstreamAuthFault(
    `${upstream.host} names ${quoted(address)}, which is not a public HTTPS address.`,
  );
}

/** The first of the places that has a document. A server's fault is not taken to mean that it has none. */
async function firstDocument<Document>(
  places: string[],
  schema: z.ZodType<Document>,
): Promise<Document | null> {
  for (const place of new Set(places)) {
    const response = await boundedFetch(place);
    if (response.status >= 500 || response.status === 429)
      throw new UpstreamAuthFault(`${place} answered ${response.status}.`);
    const json = response.status === 200 ? await jsonOrNull(response) : null;
    if (json === null) continue;
    const { data, error } = schema.safeParse(json);
    if (error)
      throw new UpstreamAuthFault(`${place} has no valid ${quoted(error.issues[0]?.path.join(".") ?? "")}.`);
    return data;
  }
  return null;
}

/** What the server says to a request with no token. The request is not `initialize`, which many let through. */
async function challengeOf(upstream: URL): Promise<BearerChallenge> {
  const response = await fetch(upstream, {
    method: "POST",
    headers: POST_HEADERS,
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
    redirect: "manual",
    signal: AbortSignal.timeout(OAUTH_TIMEOUT),
  }).catch(() => null);
  if (!response) throw new UpstreamAuthFault(`${upstream.host} did not answer.`);
  await response.body?.cancel();
  return readChallenge(response);
}

const pathOf = ({ pathname }: URL): string => pathname.replace(/\/+$/, "");

async function protectedResource(
  upstream: URL,
  { resource_metadata }: BearerChallenge,
): Promise<z.infer<typeof resourceSchema> | null> {
  const wellKnown = `${upstream.origin}/.well-known/oauth-protected-resource`;
  const named = resource_metadata ? [checked(resource_metadata, upstream).href] : [];
  const found = await firstDocument([...named, wellKnown + pathOf(upstream), wellKnown], resourceSchema);
  if (!found) return null;
  // Otherwise a server could have people fetch it tokens that are meant for another.
  const resource = URL.parse(found.resource);
  if (resource?.origin === upstream.origin && `${pathOf(upstream)}/`.startsWith(`${pathOf(resource)}/`))
    return found;
  throw new UpstreamAuthFault(
    `${upstream.host} asks for tokens of another resource, ${quoted(found.resource)}.`,
  );
}

async function serverMetadata(name: string, upstream: URL): Promise<Metadata | null> {
  const issuer = checked(name, upstream);
  const [origin, path] = [issuer.origin, pathOf(issuer)];
  const server = await firstDocument(
    [
      `${origin}/.well-known/oauth-authorization-server${path}`,
      `${origin}/.well-known/openid-configuration${path}`,
      `${origin}${path}/.well-known/openid-configuration`,
    ],
    serverSchema,
  );
  if (!server) return null;
  if (URL.parse(server.issuer)?.href !== issuer.href)
    throw new UpstreamAuthFault(
      `The metadata of ${issuer.href} is another issuer's, ${quoted(server.issuer)}.`,
    );
  if (!server.code_challenge_methods_supported?.includes("S256"))
    throw new UpstreamAuthFault(
      `${issuer.host} does not declare PKCE with S256. To use it anyway, give authorize_url, token_url and client_id in the policy.`,
    );
  for (const [key, address] of Object.entries(server))
    if (key.endsWith("_endpoint") && typeof address === "string") checked(address, upstream);
  return server;
}

/** By the policy, or else by the MCP authorization specification. `further` is scope to ask for besides. */
export async function authorityOf({ upstream, credential }: AccountUse, further: string): Promise<Authority> {
  const { authorize_url, token_url, scope: fixedScope } = credential;
  if (authorize_url && token_url) {
    const { origin, searchParams } = new URL(authorize_url);
    return {
      server: { issuer: origin, authorization_endpoint: authorize_url, token_endpoint: token_url },
      knowsIssuer: false,
      resource: searchParams.get("resource"),
      scope: fixedScope ?? scopeList(further).join(" "),
    };
  }
  const url = new URL(upstream.settings.url);
  const challenge = await challengeOf(url);
  const resource = await protectedResource(url, challenge);
  const issuer = resource?.authorization_servers[0] ?? url.origin;
  const server = await serverMetadata(issuer, url);
  if (resource && !server) throw new UpstreamAuthFault(`The issuer ${quoted(issuer)} publishes no metadata.`);
  // `offline_access` brings a refresh token, and `openid` says whose account it is.
  const useful = ["offline_access", "openid"].filter((one) => server?.scopes_supported?.includes(one));
  const needed = challenge.scope ?? resource?.scopes_supported?.join(" ");
  return {
    // The revision of 2025-03-26 has these in place of metadata.
    server: server ?? {
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      registration_endpoint: `${issuer}/register`,
    },
    knowsIssuer: server !== null,
    resource: resource?.resource ?? upstream.baseUrl,
    scope: fixedScope ?? scopeList(needed, further, ...useful).join(" "),
  };
}
