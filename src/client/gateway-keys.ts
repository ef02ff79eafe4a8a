import type { JWK } from "jose";
import { MINUTE, SECOND } from "../kernel/model/time.ts";
import { memberOf } from "./member.ts";

const KEEP_FOR = 5 * MINUTE;
/** Anyone can send an unknown key id, so that may cause a fetch only this often. */
const REFETCH_AFTER = 10 * SECOND;
/** Long enough for a rotation to reach every isolate of the gateway. */
const RETIRED_GRACE = 5 * MINUTE;

interface Key {
  kty: "OKP";
  crv: "Ed25519";
  x: string;
  kid: string;
  retired_at: string | null;
}

/** The address of the gateway's `/.well-known/jwks.json`, or its content. */
export type KeySource = string | URL | { keys: object[] };

function parseKey(key: unknown, index: number): Key {
  const [kty, crv, x, kid] = ["kty", "crv", "x", "kid"].map((name) => memberOf(key, name));
  const retired_at = memberOf(key, "retired_at") ?? null;
  if (kty !== "OKP" || crv !== "Ed25519" || typeof x !== "string" || typeof kid !== "string")
    throw new TypeError(`The gateway's keys[${index}] is not an Ed25519 key with "x" and "kid".`);
  if (retired_at !== null && typeof retired_at !== "string")
    throw new TypeError(`The gateway's keys[${index}] has a "retired_at" that is not text.`);
  return { kty, crv, x, kid, retired_at };
}

function parseKeys(jwks: unknown): Key[] {
  const keys = memberOf(jwks, "keys");
  if (!Array.isArray(keys)) throw new TypeError('The gateway\'s JWKS has no list of "keys".');
  return keys.map(parseKey);
}

async function fetchKeys(url: string | URL): Promise<Key[]> {
  const reply = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(5 * SECOND) });
  if (!reply.ok) throw new Error(`The gateway's keys at ${url} answered ${reply.status}.`);
  return parseKeys(await reply.json());
}

/** Gives the look-up of a key by its id. That throws when the keys cannot be had. */
export function gatewayKeys(source: KeySource): (kid: unknown) => Promise<JWK | undefined> {
  const url = typeof source === "string" || source instanceof URL ? new URL(source) : null;
  let keys = url ? [] : parseKeys(source);
  let fetchedAt = Number.NEGATIVE_INFINITY;
  return async (kid) => {
    const find = (): Key | undefined => keys.find((key) => key.kid === kid);
    // Only the result is shared: in a Worker, one request cannot wait on another's fetch.
    if (url && Date.now() - fetchedAt > (find() ? KEEP_FOR : REFETCH_AFTER)) {
      keys = await fetchKeys(url);
      fetchedAt = Date.now();
    }
    const key = find();
    // Retired keys stay listed for the sake of old receipts.
    return key?.retired_at && !(Date.now() < Date.parse(key.retired_at) + RETIRED_GRACE) ? undefined : key;
  };
}
