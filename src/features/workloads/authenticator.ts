import { decodeJwt, decodeProtectedHeader, type JWK, type JWTPayload } from "jose";
import type { ControlSnapshot } from "../../kernel/control/snapshot.ts";
import type { Authenticator } from "../../kernel/feature.ts";
import type { Credentials, Identity } from "../../kernel/identify.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import { settingsOf } from "../../kernel/model/policy/keys.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { MINUTE, SECOND } from "../../kernel/model/time.ts";
import type { Clock } from "../../kernel/runtime/clock.ts";
import { CLOCK_TOLERANCE, IssuerKeys, keySourceOf } from "./key-sets.ts";
import { type Workload, workloadKeys } from "./policy-keys.ts";

const MAX_TOKEN_LENGTH = 16 * 1024;
/** At most 16 MiB of tokens. */
const MAX_REMEMBERED = 1000;

const KEY_MATERIAL = new Set(["kty", "crv", "n", "e", "x", "y"]);

const NOT_LISTED = refuse("unknown_caller", "No entry of the policy's workloads accepts this token.");
const EXPIRED = refuse("unknown_caller", "The workload's token has expired.");

function workloadsOf(snapshot: ControlSnapshot, iss: string | undefined): Workload[] {
  return snapshot.epoch === 0
    ? []
    : settingsOf(snapshot.policy, workloadKeys).workloads.filter((one) => one.iss === iss);
}

/** Null for what is no JWT, or is one that a gateway or an approval system signs for another purpose. */
function unverifiedClaims(jwt: string): JWTPayload | null {
  try {
    return jwt.length > MAX_TOKEN_LENGTH || /countersign/i.test(decodeProtectedHeader(jwt).typ ?? "")
      ? null
      : decodeJwt(jwt);
  } catch {
    return null;
  }
}

/** The key that signed a token, by each source of keys that was tried. Null where it is not among them. */
type Signers = Map<string, JWK | null>;

/** Undefined for a URL that the policy has named since the token was verified. */
function vouchesFor(workload: Workload, signers: Signers): boolean | undefined {
  const signer = signers.get(keySourceOf(workload));
  if (signer !== undefined) return signer !== null;
  return workload.jwks?.keys.some((key) =>
    [...signers.values()].some(
      (one) =>
        one && Object.entries(one).every(([name, value]) => !KEY_MATERIAL.has(name) || key[name] === value),
    ),
  );
}

/** Only the signature is settled. All else is read from the policy of the moment. */
function workloadCredentials(clock: Clock, claims: JWTPayload, signers: Signers): Credentials {
  const identityIn = (snapshot: ControlSnapshot): Identity | Refusal => {
    const matching = workloadsOf(snapshot, claims.iss).filter((one) =>
      one.when.accepts(claims as JsonObject),
    );
    if (matching.some((one) => vouchesFor(one, signers) === undefined))
      return refuse("unavailable", "The policy has just named other keys for this workload. Try again.");
    const accepting = matching.filter((one) => vouchesFor(one, signers));
    const [agent, other] = new Set(accepting.map((one) => one.agent));
    if (!agent || ![claims.aud].flat().includes(snapshot.policy.settings.gateway)) return NOT_LISTED;
    if (other)
      return refuse(
        "unknown_caller",
        `The policy's workloads make this token both "${agent}" and "${other}".`,
      );
    const caller = snapshot.principals.get(agent);
    return caller?.kind === "agent" && !caller.connected
      ? { caller, key: null }
      : refuse("unknown_caller", `The policy's workloads name "${agent}", which is not a registered agent.`);
  };
  let last: { snapshot: ControlSnapshot; identity: Identity | Refusal } | undefined;
  return {
    epoch: 0,
    identify(snapshot) {
      if (clock.now() >= Number(claims.exp) * SECOND + CLOCK_TOLERANCE) return EXPIRED;
      if (last?.snapshot !== snapshot) last = { snapshot, identity: identityIn(snapshot) };
      return last.identity;
    },
  };
}

export function workloadAuthenticator(): Authenticator {
  const issuerKeys = new IssuerKeys();
  const remembered = new Map<string, { credentials: Credentials; until: number }>();

  async function verify(
    clock: Clock,
    snapshot: ControlSnapshot,
    jwt: string,
    claims: JWTPayload,
  ): Promise<Credentials | Refusal> {
    const signers: Signers = new Map();
    let problem = NOT_LISTED;
    for (const [source, workload] of new Map(
      workloadsOf(snapshot, claims.iss).map((one) => [keySourceOf(one), one]),
    )) {
      const verified = await issuerKeys.verify(clock, workload, snapshot.policy.settings.gateway, jwt);
      signers.set(source, isRefusal(verified) ? null : verified.signer);
      if (!isRefusal(verified)) continue;
      // Keys that could not be fetched might have made it another agent's too.
      if (verified.refused === "unavailable") return verified;
      problem = verified;
    }
    if (![...signers.values()].some(Boolean)) return problem;
    const credentials = workloadCredentials(clock, claims, signers);
    const identity = credentials.identify(snapshot);
    // The epoch makes a shard catch up with an agent that was registered a moment ago.
    return isRefusal(identity) ? identity : { ...credentials, epoch: snapshot.epoch };
  }

  return {
    async authenticate({ cache, clock }, jwt) {
      const known = remembered.get(jwt);
      if (known && clock.now() < known.until && !isRefusal(known.credentials.identify(cache.current)))
        return known.credentials;
      const claims = unverifiedClaims(jwt);
      if (!claims) return null;

      const snapshot = cache.current;
      let credentials = await verify(clock, snapshot, jwt, claims);
      if (isRefusal(credentials)) {
        const newer = await cache.reloadForStranger();
        if (newer !== snapshot) credentials = await verify(clock, newer, jwt, claims);
      }
      if (isRefusal(credentials))
        return credentials === NOT_LISTED && workloadsOf(cache.current, claims.iss).length === 0
          ? null
          : credentials;
      if (remembered.size >= MAX_REMEMBERED) remembered.clear();
      remembered.set(jwt, { credentials, until: clock.now() + MINUTE });
      return credentials;
    },
  };
}
