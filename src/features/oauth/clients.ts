import * as z from "zod";
import { BROWSER_SCHEME, type HostSettings } from "../../app/sign-in.ts";
import { validate } from "../../app/validate.ts";
import type { RequestContext } from "../../kernel/context.ts";
import { hashJson } from "../../kernel/model/hash.ts";
import { LOOPBACK_HOST } from "../../kernel/model/policy/schema/common.ts";
import { quoted } from "../../kernel/model/text.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { OAuthError } from "./errors.ts";
import { type McpHost, openOAuth, sealOAuth } from "./tokens.ts";

export const GRANT_TYPES = ["authorization_code", "refresh_token"];

/** A registered client's id holds its metadata, and must fit in an authorization URL. */
const MAX_CLIENT_ID_LENGTH = 2000;
const MAX_NAME_LENGTH = 80;

export interface OAuthClient {
  host: McpHost;
  redirects: string[];
  /** The site that publishes its metadata. A registered client has only its own word. */
  site: string | null;
}

export const clientMetadataSchema = z.object({
  client_name: z.string().trim().nullish(),
  redirect_uris: z.array(z.string().max(1000)).min(1).max(50),
});

export function hostName(claimed: string | null | undefined): string {
  return (claimed || "MCP host").slice(0, MAX_NAME_LENGTH).toWellFormed();
}

export function isLoopback({ protocol, hostname }: URL): boolean {
  return protocol === "http:" && LOOPBACK_HOST.test(hostname);
}

export function redirectProblem(uri: string, appSchemes: string[]): string | null {
  const url = /^[!-~]+$/.test(uri) && URL.parse(uri);
  if (!url || uri.includes("#") || url.username || url.password)
    return `The redirect URI ${quoted(uri)} must be an absolute URI with no user and no fragment.`;
  return url.protocol === "https:" || isLoopback(url) || appSchemes.includes(url.protocol.slice(0, -1))
    ? null
    : `The redirect URI ${quoted(uri)} must use https, loopback, or a scheme in the policy's sign_in.agents.app_schemes.`;
}

/** A native app listens on whichever port is free (RFC 8252, section 7.3), and its URL library may write an empty path as a slash. */
function withoutLoopbackPort(uri: string): string {
  const url = URL.parse(uri);
  return url && isLoopback(url) ? uri.replace(/^(http:\/\/[^/?]*?)(?::\d+)?(?:\/|(?=\?)|$)/, "$1/") : uri;
}

export function allowsRedirect(registered: string[], uri: string): boolean {
  return registered.map(withoutLoopbackPort).includes(withoutLoopbackPort(uri));
}

/** RFC 7591. The id is the registration, under a MAC, so strangers who register store nothing. */
export function registerClient(
  context: RequestContext,
  { app_schemes }: HostSettings,
  json: unknown,
): object | OAuthError {
  const read = validate(clientMetadataSchema, json);
  if (!("value" in read)) return new OAuthError("invalid_client_metadata", `${read.problems}.`);
  const { client_name, redirect_uris } = read.value;
  // Some hosts register their app's scheme beside a loopback URI. It is refused when used, and not before.
  const schemes = redirect_uris.some((uri) => !redirectProblem(uri, app_schemes))
    ? redirect_uris
        .map((uri) => uri.split(":", 1).join().toLowerCase())
        .filter((one) => !BROWSER_SCHEME.test(one))
    : app_schemes;
  const problem = redirect_uris.map((uri) => redirectProblem(uri, schemes)).find(Boolean);
  if (problem) return new OAuthError("invalid_redirect_uri", problem);
  const name = hostName(client_name);
  const registration = { name, redirects: redirect_uris, expiresAt: Number.MAX_SAFE_INTEGER };
  const client_id = sealOAuth(context, "client", registration);
  if (client_id.length > MAX_CLIENT_ID_LENGTH)
    return new OAuthError("invalid_client_metadata", "The redirect URIs are too long. Register fewer.");
  return {
    client_id,
    client_id_issued_at: Math.floor(context.clock.now() / SECOND),
    client_name: name,
    redirect_uris,
    // Whatever was asked for: a secret that anyone can get by registering proves nothing.
    token_endpoint_auth_method: "none",
    grant_types: GRANT_TYPES,
    response_types: ["code"],
  };
}

export function registeredClient(context: RequestContext, clientId: string): OAuthClient | null {
  const registration = openOAuth(context, "client", clientId);
  if (!registration) return null;
  const { name, redirects } = registration;
  const id = hashJson([name, [...new Set(redirects.map(withoutLoopbackPort))].sort()]);
  return { host: { id, name }, redirects, site: null };
}
