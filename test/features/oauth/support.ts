import { hash, randomBytes } from "node:crypto";
import { shopPolicy } from "../../kernel/protocols/mcp/support/shop.ts";
import { rawRequest } from "../../support/caller.ts";
import { signIn } from "../../support/passkey.ts";

export const REDIRECT = "http://127.0.0.1:4100/callback";
export const HOSTS =
  "sign_in: { agents: { for_roles: [support], reauthenticate: 7d, app_schemes: [cursor] } }\n";
export const hostsPolicy = (url, signInBlock = HOSTS) => shopPolicy(url) + signInBlock;

const formOf = (fields) =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined));

export function postForm(gateway, endpoint, fields, more) {
  const headers = { "content-type": "application/x-www-form-urlencoded", ...more };
  return rawRequest(gateway.url, `/gate/oauth/${endpoint}`, {
    method: "POST",
    headers,
    body: `${formOf(fields)}`,
  });
}

export function register(gateway, metadata = {}) {
  const body = JSON.stringify({ client_name: "Editor", redirect_uris: [REDIRECT], ...metadata });
  const headers = { "content-type": "application/json" };
  return rawRequest(gateway.url, "/gate/oauth/register", { method: "POST", headers, body });
}

/** A person who is signed in to the console with a passkey, as `ui`. */
export async function engineer(gateway, roles = ["support"]) {
  const person = await gateway.person(roles);
  return Object.assign(person, { ui: await signIn(gateway, person) });
}

/** The flow one step at a time, over plain HTTP. `more` overrides the authorization request's parameters. */
export async function startFlow(gateway, person, more = {}) {
  const code_verifier = randomBytes(32).toString("base64url");
  const asked = {
    response_type: "code",
    client_id: more.client_id ?? (await register(gateway)).json.client_id,
    redirect_uri: REDIRECT,
    code_challenge: hash("sha256", code_verifier, "base64url"),
    code_challenge_method: "S256",
    state: "a state & more",
    resource: `${gateway.url}/proxy/shop`,
    ...more,
  };
  const { client_id, redirect_uri, resource } = asked;
  const { headers } = await rawRequest(gateway.url, `/gate/oauth/authorize?${formOf(asked)}`);
  const request = new URL(headers.location).search.slice(1);
  const flow = {
    client_id,
    page: () => person.ui.get(`/connect?${request}`),
    submit: (decision = "allow", sent = {}) => person.ui.post("/connect", { request, decision }, sent),
    /** The parameters that the host gets back. */
    async answer(decision) {
      const { status, headers, text } = await flow.submit(decision);
      if (!headers.refresh) throw new Error(`Consent answered ${status}: ${text}`);
      return Object.fromEntries(new URL(headers.refresh.replace("0; url=", "")).searchParams);
    },
    redeem: (code, fields, headers) =>
      postForm(
        gateway,
        "token",
        {
          grant_type: "authorization_code",
          code,
          code_verifier,
          client_id,
          redirect_uri,
          resource,
          ...fields,
        },
        headers,
      ),
    refresh: (refresh_token, fields, headers) =>
      postForm(
        gateway,
        "token",
        { grant_type: "refresh_token", refresh_token, client_id, ...fields },
        headers,
      ),
  };
  return flow;
}

/** The whole flow. Gives it with its tokens, and with the connection's `id` and `agent`. */
export async function connectHost(gateway, person, more) {
  const flow = await startFlow(gateway, person, more);
  const reply = await flow.redeem((await flow.answer()).code);
  if (reply.status !== 200) throw new Error(`The token endpoint answered ${reply.status}: ${reply.text}`);
  const [{ id, agent }] = (await person.must("GET", "/connections")).items;
  return { ...flow, ...reply.json, id, agent };
}

const REVISION = "2026-07-28";

/** One MCP call, in the revision that needs no session. */
export function callTool(
  gateway,
  token,
  { path = "/proxy/shop", name = "lookup", args = { customer: "c_1" } } = {},
) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  return rawRequest(gateway.url, path, {
    method: "POST",
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": REVISION,
      "mcp-method": "tools/call",
      "mcp-name": name,
    },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name, arguments: args, _meta },
    }),
  });
}

/** "ran", or the code of the refusal. */
export async function outcomeOf(gateway, token, options) {
  const { refusal, status } = await callTool(gateway, token, options);
  return refusal ?? (status === 200 ? "ran" : status);
}

export const errorOf = ({ status, json }) => `${status} ${json.error}`;
