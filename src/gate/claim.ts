import type { Allowance, Description } from "../core/action/action.ts";
import { matchesAny } from "../core/policy/pattern.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { SECOND } from "../core/time.ts";
import { ownIssuer, type TokenClaims, verifyToken } from "../core/token/token.ts";
import { keyringOf } from "../state/keyring.ts";
import type { Claim } from "../state/shard/admission.ts";
import type { Call } from "./call.ts";
import { type Judged, type Judging, judgeCall } from "./judge.ts";
import type { Visit } from "./visit.ts";

/** A call with the right that it claims, judged for the count of that right. */
export interface Claimed {
  claim: Claim;
  judged: Judged;
  /** Known here only for an outside token. */
  allowance?: Allowance;
  token?: Pick<TokenClaims, "iss" | "jti"> & { action_id?: string | null };
}

function checkToken(visit: Visit, token: string, { subjects }: Description): Promise<TokenClaims | Refusal> {
  const { gateway, settings } = visit.directory.policy;
  return verifyToken(token, {
    gateway,
    agent: visit.caller.id,
    now: visit.clock.now(),
    keysOf(iss) {
      if (iss === ownIssuer(gateway)) return keyringOf(visit.env).tokenKeysAt(visit.clock.now());
      const issuer = settings.issuers.find((one) => one.iss === iss);
      const isTrusted = issuer && subjects.every(({ operation }) => matchesAny(issuer.operations, operation));
      return isTrusted ? issuer.jwks.keys : undefined;
    },
  });
}

/** Lowers the count until the rules that match at that count allow it. */
function withinRules(judging: Judging, once: Judged, wanted: number): Judged {
  let count = Math.min(wanted, once.decision.terms.maxExecutions);
  while (count > 1) {
    const judged = judgeCall(judging, count);
    if (count <= judged.decision.terms.maxExecutions) return judged;
    count = judged.decision.terms.maxExecutions;
  }
  return once;
}

/** A bad token is a claim too: the shard says first whether a kill or an earlier run comes before it. */
export async function claimOf(visit: Visit, call: Call, judging: Judging): Promise<Claimed> {
  const judged = judgeCall(judging, 1);
  if (call.actionId) return { judged, claim: { kind: "action", id: call.actionId, byToken: false } };
  if (call.token === null) return { judged, claim: { kind: "none" } };
  const claims = await checkToken(visit, call.token, judging.description);
  if (isRefusal(claims)) return { judged, claim: { kind: "faulty", refusal: claims } };
  const { iss, jti, iat, exp, nbf } = claims;
  const token = { iss, jti };
  if (claims.request_digest !== judging.description.digest) {
    const detail = "This is not the request that the token was issued for. The token has not been spent.";
    const refusal = refuse("digest_mismatch", detail, {
      facts: { request_digest: judging.description.digest },
    });
    return { judged, token, claim: { kind: "faulty", refusal } };
  }
  if (iss === ownIssuer(judging.policy.gateway))
    return { judged, token, claim: { kind: "action", id: jti, byToken: true } };
  const capped = withinRules(judging, judged, claims.max_uses ?? 1);
  const allowance = { count: capped.count, notBefore: (nbf ?? iat) * SECOND, expiresAt: exp * SECOND };
  return { judged: capped, token, allowance, claim: { kind: "outside", iss, jti, iat, exp, nbf } };
}
