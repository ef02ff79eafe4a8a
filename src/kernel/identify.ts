import type { CallerContext, RequestContext } from "./context.ts";
import type { ControlSnapshot } from "./control/snapshot.ts";
import type { KeyRecord, Principal } from "./model/principal.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import {
  hashApiKey,
  type KeyClaims,
  openApiKey,
  openSessionKey,
  type SessionClaims,
} from "./model/token/api-key.ts";
import { presentedKey } from "./protocols/http/caller-key.ts";
import type { Env } from "./runtime/env.ts";
import type { Keyring } from "./runtime/keyring.ts";
import { logFault } from "./runtime/log.ts";
import { SESSION_ENDED } from "./shard/sessions.ts";

export interface Identity {
  caller: Principal;
  /** Null for a person who is signed in to the console. */
  key: KeyRecord | null;
  /** Set for a session's key. Only its shard knows whether it has ended. */
  session?: { id: string; hasEnded?: boolean };
}

/** Proof of identity that has been checked as far as it can be without any state. */
export interface Credentials {
  /** The epoch that they were issued in. Only a snapshot that is older needs reloading. */
  epoch: number;
  identify(snapshot: ControlSnapshot): Identity | Refusal;
}

const UNKNOWN = refuse("unknown_caller", "The key is not known here. It may be mistyped or revoked.");

/** Whoever deploys cannot read the MAC key, so the admin key that they set is known by its hash. Its epoch is not. */
function deployedAdmin(env: Env, hash: string): KeyClaims | null {
  const [principal = "", deployed] = env.ADMIN_KEY_HASH?.trim().split(" ") ?? [];
  return hash === deployed ? { principal, epoch: Number.POSITIVE_INFINITY } : null;
}

const MAX_REMEMBERED_KEYS = 20_000;

function sessionCredentials({ principal, epoch, keyId, session }: SessionClaims): Credentials {
  return {
    epoch,
    identify({ principals }) {
      const caller = principals.get(principal);
      const key = caller?.keys.find(({ id }) => id === keyId);
      return caller && key ? { caller, key, session: { id: session } } : UNKNOWN;
    },
  };
}

function keyCredentials(env: Env, { macKeys }: Keyring, presented: string): Credentials | null {
  const session = openSessionKey(macKeys, presented);
  if (session) return sessionCredentials(session);
  const hash = hashApiKey(presented);
  const claims = openApiKey(macKeys, presented) ?? deployedAdmin(env, hash);
  return (
    claims && {
      epoch: claims.epoch,
      identify({ principals }) {
        const caller = principals.get(claims.principal);
        const key = caller?.keys.find((one) => one.hash === hash);
        return caller && key ? { caller, key } : UNKNOWN;
      },
    }
  );
}

/** A key, or whatever else a feature knows callers by. A made-up one ends here, before it can reach a Durable Object. */
export async function callerCredentials(
  context: RequestContext,
  request: Request,
  headers = request.headers,
): Promise<Credentials | Refusal> {
  const { env, authenticKeys: known } = context;
  const keyring = context.keyring();
  const presented = presentedKey(headers);
  if (isRefusal(presented)) return presented;
  const remembered = known.get(presented);
  if (remembered) return remembered;
  for (const { authenticate } of context.authenticators) {
    const found = await authenticate(context, presented, request);
    if (found) return found;
  }
  const credentials = keyCredentials(env, keyring, presented);
  if (!credentials) return UNKNOWN;
  if (known.size >= MAX_REMEMBERED_KEYS) known.clear();
  known.set(presented, credentials);
  return credentials;
}

/** Tells a caller whom the gateway does not know, or no longer lets in, how to sign in. */
export async function withChallenge(
  context: RequestContext,
  request: Request,
  reply: Response,
): Promise<Response> {
  for (const { challenge } of reply.status === 401 && reply.headers.has("Countersign-Refusal")
    ? context.authenticators
    : []) {
    const value = await challenge?.(context, request).catch((error) => logFault("challenge", error));
    if (value) reply.headers.append("WWW-Authenticate", value);
  }
  // Clients such as git send their password only once they have been asked for one.
  if (reply.status === 401 && !reply.headers.has("WWW-Authenticate"))
    reply.headers.set("WWW-Authenticate", 'Basic realm="Countersign"');
  return reply;
}

export function inactivity({ caller, key, session }: Identity, now: number): Refusal | null {
  if (session?.hasEnded) return SESSION_ENDED;
  if (!caller.active) return refuse("inactive_caller", `"${caller.id}" has been deactivated.`);
  const expired = key?.expires_at && Date.parse(key.expires_at) <= now;
  return expired ? refuse("inactive_caller", `The key expired at ${key.expires_at}.`) : null;
}

export function identify(
  request: RequestContext,
  credentials: Credentials,
  snapshot: ControlSnapshot,
): CallerContext | Refusal {
  const identity = credentials.identify(snapshot);
  if (isRefusal(identity)) return identity;
  request.memory.belongTo(identity.caller);
  return { ...request, ...identity, snapshot, credentials };
}
