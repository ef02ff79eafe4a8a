import { Buffer } from "node:buffer";
import type { CallerContext } from "../context.ts";
import type { UserAccount } from "../feature.ts";
import type { Credential, UserCredential } from "../model/policy/schema/credential.ts";
import type { Upstream } from "../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { readSecret } from "./secret.ts";
import type { AwsSigner } from "./sigv4.ts";

export interface Injection {
  headers?: Record<string, string>;
  /** A `name=value` pair for the end of the query. */
  query?: string;
  secrets: string[];
  /** Signs the finished request. */
  aws?: AwsSigner;
  /** To be called when the upstream answers 401 or 403. A refusal is what the agent gets in place of that. */
  onRejected?(response: Response): Promise<Refusal | undefined> | undefined;
  /** The id of the person's own account, if it is one. */
  account?: string;
}

export const NO_CREDENTIAL: Injection = { secrets: [] };

function credentialOf({ name, settings }: Upstream, agent: string): Credential | Refusal | undefined {
  const { credential, credentials, agent_credentials: byAgent } = settings;
  if (Object.hasOwn(byAgent, agent)) return byAgent[agent];
  if (credential || credentials || Object.keys(byAgent).length === 0) return credential;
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

async function userAccount(
  context: CallerContext,
  upstream: Upstream,
  agent: string,
  credential: UserCredential,
): Promise<UserAccount | Refusal> {
  return (
    context.userAccounts?.accountOf(context, agent, upstream, credential) ??
    refuse("unavailable", "This build of the gateway keeps no accounts of people.")
  );
}

export function usesOwnAccount(upstream: Upstream, agent: string): boolean {
  const credential = credentialOf(upstream, agent);
  return !isRefusal(credential) && credential?.type === "oauth_user";
}

/** The person's own account that an agent's calls to this upstream use. Null where they use none. */
export function accountFor(
  context: CallerContext,
  upstream: Upstream,
): Promise<UserAccount | Refusal> | null {
  const { id } = context.caller;
  const credential = credentialOf(upstream, id);
  return !isRefusal(credential) && credential?.type === "oauth_user"
    ? userAccount(context, upstream, id, credential)
    : null;
}

/** What an agent's call to this upstream gets in place of the agent's own key. */
export async function injectionFor(
  context: CallerContext,
  upstream: Upstream,
  agent: string,
): Promise<Injection | Refusal> {
  const { credentials, agent_credentials } = upstream.settings;
  if (!credentials || Object.hasOwn(agent_credentials, agent)) {
    const credential = credentialOf(upstream, agent);
    return !credential || isRefusal(credential)
      ? (credential ?? NO_CREDENTIAL)
      : inject(context, upstream, agent, credential);
  }
  const all: Injection[] = [];
  for (const credential of credentials) {
    const injection = await inject(context, upstream, agent, credential);
    if (isRefusal(injection)) return injection;
    all.push(injection);
  }
  return {
    headers: Object.assign({}, ...all.map(({ headers }) => headers)),
    query: all.flatMap(({ query }) => query ?? []).join("&"),
    secrets: all.flatMap(({ secrets }) => secrets),
    onRejected: all.find(({ onRejected }) => onRejected)?.onRejected,
  };
}

async function inject(
  context: CallerContext,
  upstream: Upstream,
  agent: string,
  credential: Credential,
): Promise<Injection | Refusal> {
  const { env, accessTokens } = context;
  if (credential.type === "oauth_user") {
    const account = await userAccount(context, upstream, agent, credential);
    return isRefusal(account)
      ? account
      : { ...bearer(account.accessToken), account: account.id, onRejected: account.onRejected };
  }
  if ("token_url" in credential) {
    const token = await accessTokens.get(credential);
    return isRefusal(token)
      ? token
      : {
          ...bearer(token),
          onRejected: ({ status }) => void (status === 401 && accessTokens.reject(credential, token)),
        };
  }
  const secret = readSecret(env, credential.secret);
  if (isRefusal(secret)) return secret;
  switch (credential.type) {
    case "aws_sigv4": {
      const keyId = readSecret(env, credential.key_id);
      const sessionToken = credential.session_token ? readSecret(env, credential.session_token) : null;
      if (isRefusal(keyId)) return keyId;
      if (isRefusal(sessionToken)) return sessionToken;
      const { region, service } = credential;
      return { aws: { keyId, secret, sessionToken, region, service }, secrets: [secret, sessionToken ?? ""] };
    }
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
