import { Buffer } from "node:buffer";
import type { Isolate } from "../isolate.ts";
import type { Credential } from "../model/policy/schema/credential.ts";
import type { Upstream } from "../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { readSecret } from "./secret.ts";

export interface Injection {
  headers?: Record<string, string>;
  /** A `name=value` pair for the end of the query. */
  query?: string;
  secrets: string[];
  /** To be called when the upstream answers 401. */
  onRejected?(): void;
}

export const NO_CREDENTIAL: Injection = { secrets: [] };

function credentialOf({ name, settings }: Upstream, agent: string): Credential | Refusal | undefined {
  const { credential, agent_credentials: byAgent } = settings;
  if (Object.hasOwn(byAgent, agent)) return byAgent[agent];
  if (credential || Object.keys(byAgent).length === 0) return credential;
  return refuse("forbidden", `"${name}" has a credential for each agent, and none for "${agent}".`);
}

function basic(secret: string, username: string | undefined): Injection {
  const pair = username === undefined ? secret : `${username}:${secret}`;
  const encoded = Buffer.from(pair.includes(":") ? pair : `${pair}:`).toString("base64");
  const password = pair.slice(pair.indexOf(":") + 1);
  return { headers: { authorization: `Basic ${encoded}` }, secrets: [secret, encoded, password || secret] };
}

const bearer = (token: string): Injection => ({
  headers: { authorization: `Bearer ${token}` },
  secrets: [token],
});

/** What an agent's call to this upstream gets in place of the agent's own key. */
export async function injectionFor(
  { env, accessTokens }: Isolate,
  upstream: Upstream,
  agent: string,
): Promise<Injection | Refusal> {
  const credential = credentialOf(upstream, agent);
  if (!credential) return NO_CREDENTIAL;
  if (isRefusal(credential)) return credential;
  if ("token_url" in credential) {
    const token = await accessTokens.get(credential);
    return isRefusal(token)
      ? token
      : { ...bearer(token), onRejected: () => accessTokens.reject(credential, token) };
  }
  const secret = readSecret(env, credential.secret);
  if (isRefusal(secret)) return secret;
  switch (credential.type) {
    case "bearer":
      return bearer(secret);
    case "header":
      return { headers: { [credential.name]: credential.prefix + secret }, secrets: [secret] };
    case "query":
      return { query: new URLSearchParams({ [credential.name]: secret }).toString(), secrets: [secret] };
    case "basic":
      return basic(secret, credential.username);
  }
}
