import type { CallerContext } from "./context.ts";
import type { DescribedCall } from "./describe.ts";
import type { Allowance, Description } from "./model/action/action.ts";
import { isRefusal, refuse } from "./model/refusal.ts";
import { SECOND } from "./model/time.ts";
import { ownIssuer, type TokenClaims, verifyToken } from "./model/token/token.ts";
import type { Claim } from "./shard/admission.ts";
/** The grant that a call says it has, as far as the Worker can check it. */
export interface Claimed {
  claim: Claim;
  /** The number of executions that it is for, if the claim says. */
  count: number;
  /** Known here only when the claim brings its own. */
  allowance?: Allowance;
  /** How the receipt names the claim. */
  token?: Pick<TokenClaims, "iss" | "jti"> & { action_id?: string | null };
}

async function claimOfToken(
  context: CallerContext,
  presented: string,
  { subjects, digest }: Description,
): Promise<Claimed> {
  const { policy } = context.snapshot;
  const now = context.clock.now();
  const own = ownIssuer(policy.gateway);
  const claims = await verifyToken(presented, {
    gateway: policy.gateway,
    agent: context.caller.id,
    now,
    keysOf: (iss) =>
      iss === own ? context.keyring().tokenKeysAt(now) : policy.issuerFor(iss, subjects)?.jwks.keys,
  });
  if (isRefusal(claims)) return { count: 1, claim: { kind: "faulty", refusal: claims } };
  const { iss, jti, iat, exp, nbf, max_uses: count = 1, withdrawals = 0 } = claims;
  const token = { iss, jti };
  if (claims.request_digest !== digest) {
    const detail = "This is not the request that the token was issued for. The token has not been spent.";
    return {
      count: 1,
      token,
      claim: {
        kind: "faulty",
        refusal: refuse("digest_mismatch", detail, { facts: { request_digest: digest } }),
      },
    };
  }
  if (iss === own) return { count: 1, token, claim: { kind: "action", id: jti, byToken: true, withdrawals } };
  const allowance = { count, notBefore: (nbf ?? iat) * SECOND, expiresAt: exp * SECOND };
  return { count, token, allowance, claim: { kind: "outside", iss, jti, iat, exp, nbf } };
}

/** A bad token is a claim too: the shard says first whether a kill or an earlier run comes before it. */
export function claimOf(
  context: CallerContext,
  { call, description }: DescribedCall,
): Claimed | Promise<Claimed> {
  const { actionId, token, continues, collects } = call;
  if (continues) {
    const { allowance, iss, jti } = continues;
    return {
      count: allowance.count,
      allowance,
      token: { iss, jti, action_id: continues.actionId },
      claim: continues,
    };
  }
  if (actionId)
    return {
      count: 1,
      claim: collects
        ? { kind: "reply", id: actionId, purpose: collects }
        : { kind: "action", id: actionId, byToken: false },
    };
  return token === null ? { count: 1, claim: { kind: "none" } } : claimOfToken(context, token, description);
}
