import type { Call } from "./call.ts";
import type { CallerContext } from "./context.ts";
import { type Judged, type Judging, judgeCall } from "./judge.ts";
import type { Allowance, Description } from "./model/action/action.ts";
import { matchesAny } from "./model/policy/pattern.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { SECOND } from "./model/time.ts";
import { ownIssuer, type TokenClaims, verifyToken } from "./model/token/token.ts";
import type { Claim } from "./shard/admission.ts";

/** A call with the right that it claims, judged for the count of that right. */
export interface Claimed {
  claim: Claim;
  judged: Judged;
  /** Known here only for an outside token. */
  allowance?: Allowance;
  token?: Pick<TokenClaims, "iss" | "jti"> & { action_id?: string | null };
}

function checkToken(
  context: CallerContext,
  token: string,
  { subjects }: Description,
): Promise<TokenClaims | Refusal> {
  const { gateway, settings } = context.snapshot.policy;
  return verifyToken(token, {
    gateway,
    agent: context.caller.id,
    now: context.clock.now(),
    keysOf(iss) {
      if (iss === ownIssuer(gateway)) return context.keyring().tokenKeysAt(context.clock.now());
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
export async function claimOf(context: CallerContext, call: Call, judging: Judging): Promise<Claimed> {
  const judged = judgeCall(judging, 1);
  if (call.actionId) return { judged, claim: { kind: "action", id: call.actionId, byToken: false } };
  if (call.token === null) return { judged, claim: { kind: "none" } };
  const claims = await checkToken(context, call.token, judging.description);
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
