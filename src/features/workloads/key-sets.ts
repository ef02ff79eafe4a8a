import { createLocalJWKSet, errors, exportJWK, type JWK, type JWTVerifyGetKey, jwtVerify } from "jose";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { MINUTE, SECOND } from "../../kernel/model/time.ts";
import { type Clock, sleep } from "../../kernel/runtime/clock.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import type { Workload } from "./policy-keys.ts";

const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
];
export const CLOCK_TOLERANCE = 30 * SECOND;
/** How long a key that its issuer has withdrawn may still be trusted. */
const KEYS_FRESH_FOR = 5 * MINUTE;
/** Strangers can name any key, so an issuer is asked at most this often. */
const REFETCH_AFTER = 10 * SECOND;
const FETCH_WITHIN = 5 * SECOND;

interface Fetched {
  keys: JWTVerifyGetKey | null;
  fetchedAt: number;
  askedAt: number;
  isAsking: boolean;
}

class KeysUnavailable extends Error {}

/** Names where an entry's keys come from. */
export function keySourceOf({ jwks_url, jwks }: Workload): string {
  return jwks_url ?? JSON.stringify(jwks);
}

/** One isolate's copies of the issuers' keys. */
export class IssuerKeys {
  readonly #fetched = new Map<string, Fetched>();

  async #refresh(clock: Clock, url: string, state: Fetched): Promise<void> {
    // A Worker cannot await another request's fetch, so it watches for the result.
    while (state.isAsking && clock.now() - state.askedAt < FETCH_WITHIN) await sleep(clock, 20);
    if (clock.now() - state.askedAt < REFETCH_AFTER) return;
    [state.askedAt, state.isAsking] = [clock.now(), true];
    try {
      const response = await fetch(url, {
        redirect: "manual",
        cache: "no-store",
        signal: AbortSignal.timeout(FETCH_WITHIN),
      });
      if (response.status !== 200) throw new Error(`${url} answered ${response.status}.`);
      [state.keys, state.fetchedAt] = [createLocalJWKSet(await response.json()), clock.now()];
    } catch (error) {
      logFault("workload.keys", error);
    }
    state.isAsking = false;
  }

  #remote(clock: Clock, url: string): JWTVerifyGetKey {
    const state = this.#fetched.get(url) ?? { keys: null, fetchedAt: 0, askedAt: 0, isAsking: false };
    this.#fetched.set(url, state);
    const find: JWTVerifyGetKey = async (...token) => {
      if (!state.keys || clock.now() - state.fetchedAt >= KEYS_FRESH_FOR) throw new KeysUnavailable();
      return state.keys(...token);
    };
    return async (...token) => {
      try {
        return await find(...token);
      } catch {
        await this.#refresh(clock, url, state);
        return find(...token);
      }
    };
  }

  /** The key that signed the token, if it is the entry's, and the token is for this gateway and valid now. */
  async verify(
    clock: Clock,
    workload: Workload,
    audience: string,
    jwt: string,
  ): Promise<{ signer: JWK } | Refusal> {
    const { iss: issuer, jwks, jwks_url = "" } = workload;
    try {
      const { key } = await jwtVerify(jwt, jwks ? createLocalJWKSet(jwks) : this.#remote(clock, jwks_url), {
        issuer,
        audience,
        algorithms: ALGORITHMS,
        requiredClaims: ["exp"],
        currentDate: new Date(clock.now()),
        clockTolerance: CLOCK_TOLERANCE / SECOND,
      });
      return { signer: await exportJWK(key) };
    } catch (error) {
      if (error instanceof KeysUnavailable)
        return refuse("unavailable", `The keys of ${issuer} could not be fetched. Try again shortly.`);
      const cause = error instanceof errors.JOSEError ? error.message : "its key cannot be used";
      return refuse("unknown_caller", `The workload's token is not valid: ${cause}.`);
    }
  }
}
