import { signInSettings } from "../../app/sign-in.ts";
import type { CallerContext } from "../../kernel/context.ts";
import { hashBytes } from "../../kernel/model/hash.ts";
import { newId } from "../../kernel/model/ids.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { MINUTE } from "../../kernel/model/time.ts";
import { consoleUrl } from "../../kernel/protocols/links.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { CLI_CLIENT } from "./cli-client.ts";
import { documentClient, documentUrl } from "./client-document.ts";
import { allowsRedirect, type OAuthClient, redirectProblem, registeredClient } from "./clients.ts";
import { NO_CLI_SIGN_IN } from "./control/cli-key.ts";
import { OAuthError, readParameters } from "./errors.ts";
import { canonicalResource, mcpAddress, servesMcp } from "./resources.ts";
import { hostTerms } from "./standing.ts";
import { sealOAuth } from "./tokens.ts";

const CODE_LASTS = 2 * MINUTE;

interface Asked {
  challenge: string;
  resource: string;
}

/** An authorization request whose client and redirect URI belong together, so that it may be answered there. */
export interface AuthorizationRequest {
  clientId: string;
  /** Null for the CLI. */
  client: OAuthClient | null;
  redirect: string;
  issuer: string;
  state: string | null;
  asked: Asked | OAuthError;
}

async function findClient(context: CallerContext, clientId: string): Promise<OAuthClient | null | Refusal> {
  const { snapshot, caller, stubs } = context;
  if (clientId === CLI_CLIENT.id) return signInSettings(snapshot) ? null : NO_CLI_SIGN_IN;
  const terms = hostTerms(snapshot, caller);
  if (isRefusal(terms)) return terms;
  const url = documentUrl(clientId);
  const client = url ? await documentClient(url) : registeredClient(context, clientId);
  if (!client)
    return refuse(
      "bad_request",
      "The host's client_id is neither registered here nor the HTTPS URL of a metadata document. Clear the host's sign-in for this server, and connect again.",
    );
  if (isRefusal(client)) return client;
  return (await askControl(stubs, "connectionProblem", { person: caller.id, host: client.host })) ?? client;
}

function readAsked({ snapshot }: CallerContext, issuer: string, query: URLSearchParams): Asked | OAuthError {
  const given = readParameters(query);
  if (given instanceof OAuthError) return given;
  const { response_type, code_challenge = "", code_challenge_method } = given;
  if (response_type !== "code")
    return new OAuthError(
      response_type ? "unsupported_response_type" : "invalid_request",
      "response_type must be code.",
    );
  if (code_challenge_method !== "S256" || !/^[\w-]{43}$/.test(code_challenge))
    return new OAuthError("invalid_request", "PKCE is required, with code_challenge_method S256.");
  // Hosts from before MCP 2025-06-18 name no resource.
  const resource = canonicalResource(issuer, given.resource ?? issuer);
  const address = resource && mcpAddress(resource.slice(issuer.length));
  return !resource || (address && !servesMcp(snapshot, address))
    ? new OAuthError("invalid_target", "The resource is not one of this gateway's MCP endpoints.")
    : { challenge: code_challenge, resource };
}

/** A refusal is shown to the person, and nothing is sent to the redirect URI (RFC 6749, section 4.1.2.1). */
export async function readAuthorization(
  context: CallerContext,
  query: URLSearchParams,
): Promise<AuthorizationRequest | Refusal> {
  const issuer = query.get("iss") ?? context.origin;
  if (consoleUrl(issuer) !== consoleUrl(context.origin))
    return refuse("bad_request", "This request was made for another gateway.");
  if (query.getAll("client_id").length !== 1 || query.getAll("redirect_uri").length > 1)
    return refuse("bad_request", "The host's request must have one client_id and one redirect_uri.");
  const clientId = query.get("client_id") ?? "";
  const client = await findClient(context, clientId);
  if (isRefusal(client)) return client;

  const registered = client?.redirects ?? [CLI_CLIENT.redirect];
  const redirect = query.get("redirect_uri") || (registered.length === 1 && registered[0]) || "";
  const problem = allowsRedirect(registered, redirect)
    ? redirectProblem(redirect, signInSettings(context.snapshot)?.agents?.app_schemes ?? [])
    : `The redirect URI ${quoted(redirect)} is not one that this host has registered.`;
  if (problem) return refuse("bad_request", problem);
  const asked = readAsked(context, issuer, query);
  return { clientId, client, redirect, issuer, state: query.get("state") || null, asked };
}

export function mintCode(
  context: CallerContext,
  { clientId, client, redirect }: AuthorizationRequest,
  asked: Asked,
): string {
  return sealOAuth(context, "code", {
    ...asked,
    id: newId("code"),
    person: context.caller.id,
    host: client?.host ?? null,
    client: hashBytes(clientId),
    redirect: hashBytes(redirect),
    expiresAt: context.clock.now() + CODE_LASTS,
  });
}

/** Where the browser takes the answer. `iss` (RFC 9207) tells the host which server it is from. */
export function answerUrl(
  { redirect, state, issuer }: AuthorizationRequest,
  answer: { code: string } | OAuthError,
): string {
  const query = new URLSearchParams({ ...answer, ...(state && { state }), iss: issuer });
  return `${new URL(redirect).href}${redirect.includes("?") ? "&" : "?"}${query}`;
}
