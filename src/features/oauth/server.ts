import { Buffer } from "node:buffer";
import { Hono } from "hono";
import { cors } from "hono/cors";
import type { App } from "../../app/api/app.ts";
import { readForStranger, signInSettings } from "../../app/sign-in.ts";
import { faultRefusal, type RequestContext } from "../../kernel/context.ts";
import { parseJsonBytes } from "../../kernel/model/json/parse.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { refusalReply } from "../../kernel/protocols/http/refusal-reply.ts";
import { consoleUrl } from "../../kernel/protocols/links.ts";
import { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { RESOURCE_METADATA } from "./authenticator.ts";
import { GRANT_TYPES, registerClient } from "./clients.ts";
import { OAuthError, readParameters } from "./errors.ts";
import { mcpAddress, sentPath, servesMcp } from "./resources.ts";
import { type OAuthForm, TokenEndpoint, UNKNOWN_CLIENT } from "./token-endpoint.ts";

const SERVER_METADATA = "/.well-known/oauth-authorization-server";
const MAX_BODY_BYTES = 16 * 1024;

const NOT_OFFERED = refuse(
  "not_found",
  "This gateway's policy offers no OAuth sign-in here. See sign_in.agents.",
);

/** RFC 6749, section 5.2, wants a 401 with a challenge for a client that used the Authorization header. */
const UNKNOWN_BASIC_CLIENT = { ...UNKNOWN_CLIENT };

const ERROR_STATUSES: Record<string, number> = { temporarily_unavailable: 503, slow_down: 429 };

function oauthReply(answer: object, status = 200): Response {
  const headers = { "Cache-Control": "no-store", Pragma: "no-cache" };
  if (isRefusal(answer)) return refusalReply(answer, "");
  if (answer === UNKNOWN_BASIC_CLIENT)
    return Response.json(answer, {
      status: 401,
      headers: { ...headers, "WWW-Authenticate": 'Basic realm="Countersign"' },
    });
  return Response.json(answer, {
    headers,
    status: answer instanceof OAuthError ? (ERROR_STATUSES[answer.error] ?? 400) : status,
  });
}

/** RFC 8414. */
async function serverMetadata(context: RequestContext): Promise<object | Refusal> {
  if (!(await readForStranger(context, signInSettings))) return NOT_OFFERED;
  const base = `${context.origin}/gate/oauth`;
  return {
    issuer: context.origin,
    authorization_endpoint: `${base}/authorize`,
    token_endpoint: `${base}/token`,
    registration_endpoint: `${base}/register`,
    revocation_endpoint: `${base}/revoke`,
    response_types_supported: ["code"],
    response_modes_supported: ["query"],
    grant_types_supported: GRANT_TYPES,
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["none"],
    revocation_endpoint_auth_methods_supported: ["none"],
    client_id_metadata_document_supported: true,
    authorization_response_iss_parameter_supported: true,
  };
}

/** RFC 9728. `path` is the resource's, and is empty for the gateway as a whole. */
async function resourceMetadata(context: RequestContext, path: string): Promise<object | Refusal> {
  const address = mcpAddress(path || "/gate/mcp");
  const isOffered =
    address &&
    (await readForStranger(context, (now) => signInSettings(now)?.agents && servesMcp(now, address)));
  if (!isOffered) return NOT_OFFERED;
  return {
    resource: context.origin + path,
    authorization_servers: [context.origin],
    bearer_methods_supported: ["header"],
  };
}

async function register(context: RequestContext, bytes: Uint8Array): Promise<object> {
  const terms = await readForStranger(context, (snapshot) => signInSettings(snapshot)?.agents);
  if (!terms) return NOT_OFFERED;
  const json = parseJsonBytes(bytes, "The body");
  if (isRefusal(json)) return new OAuthError("invalid_client_metadata", json.detail);
  const registered = registerClient(context, terms, json.value);
  if (!(registered instanceof OAuthError && registered.error === "invalid_redirect_uri")) return registered;
  // The policy may have gained the scheme since the isolate last heard.
  return registerClient(
    context,
    signInSettings(await context.cache.reloadForStranger())?.agents ?? terms,
    json.value,
  );
}

function post(
  context: RequestContext,
  request: Request,
  handle: (bytes: Uint8Array) => Promise<object>,
  status?: number,
): Promise<Response> {
  const unavailable = ({ detail }: Refusal): OAuthError => new OAuthError("temporarily_unavailable", detail);
  const reply = new IncomingBody(request, context.memory)
    .read(MAX_BODY_BYTES)
    .then((bytes) => {
      if (!isRefusal(bytes)) return handle(bytes);
      return bytes.refused === "unavailable"
        ? unavailable(bytes)
        : new OAuthError("invalid_request", bytes.detail);
    })
    .catch((error) => unavailable(faultRefusal("oauth", error)))
    .then((answer) => {
      context.memory.release();
      return oauthReply(answer, status);
    });
  // A change is finished and receipted even if the client leaves.
  context.waitUntil(reply);
  return reply;
}

/** Some hosts send their id as a Basic user name, though they have no secret. Not all of them escape its colons. */
function basicClientId({ headers }: Request): string | null {
  const [, encoded = ""] = /^basic +(\S+)$/i.exec(headers.get("authorization") ?? "") ?? [];
  const name = Buffer.from(encoded, "base64")
    .toString()
    .replace(/:[^:]*$/, "");
  return new URLSearchParams(`id=${name}`).get("id") || null;
}

function postForm(
  context: RequestContext,
  request: Request,
  handle: (form: OAuthForm) => Promise<object>,
): Promise<Response> {
  const named = basicClientId(request);
  return post(context, request, async (bytes) => {
    const form = readParameters(new URLSearchParams(new TextDecoder().decode(bytes)));
    if (form instanceof OAuthError) return form;
    if (!named) return handle(form);
    if ((form.client_id ?? named) !== named)
      return new OAuthError(
        "invalid_request",
        "The Authorization header and client_id name different clients.",
      );
    const answer = await handle({ ...form, client_id: named });
    return answer === UNKNOWN_CLIENT ? UNKNOWN_BASIC_CLIENT : answer;
  });
}

/** The console may be at another name (see `consoleUrl`), so it is told which issuer the client addressed. */
function toConsent({ origin }: RequestContext, url: string): Response {
  const query = new URL(url).searchParams;
  query.set("iss", origin);
  const headers = { Location: consoleUrl(origin, `/connect?${query}`), "Cache-Control": "no-store" };
  return new Response(null, { status: 302, headers });
}

/** The routes that an OAuth client calls. None reads a cookie, so pages of any origin may. */
export function oauthServer(): App {
  const tokens = new TokenEndpoint();
  const app: App = new Hono();
  app.get("/gate/oauth/authorize", ({ env, req }) => toConsent(env, req.url));
  for (const path of [SERVER_METADATA, `${RESOURCE_METADATA}/*`, "/gate/oauth/*"]) app.use(path, cors());
  app.get(SERVER_METADATA, async ({ env }) => oauthReply(await serverMetadata(env)));
  app.get(`${RESOURCE_METADATA}/*`, async ({ env, req }) =>
    oauthReply(await resourceMetadata(env, sentPath(req.url, env.origin + RESOURCE_METADATA))),
  );
  app.post("/gate/oauth/register", ({ env, req }) =>
    post(env, req.raw, (bytes) => register(env, bytes), 201),
  );
  app.post("/gate/oauth/token", ({ env, req }) => postForm(env, req.raw, (form) => tokens.issue(env, form)));
  app.post("/gate/oauth/revoke", ({ env, req }) =>
    postForm(env, req.raw, (form) => tokens.revoke(env, form)),
  );
  return app;
}
