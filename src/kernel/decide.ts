import type { CallerContext } from "./context.ts";
import type { DescribedCall } from "./describe.ts";
import {
  ActionShape,
  type Allowance,
  type DescribedSubject,
  type Description,
} from "./model/action/action.ts";
import { type Decision, decide } from "./model/policy/decide.ts";
import type { Occasion } from "./model/policy/judge.ts";
import type { Agent, Policy } from "./model/policy/policy.ts";
import type { Principal } from "./model/principal.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { SECOND } from "./model/time.ts";
import { ownIssuer, type TokenClaims, verifyToken } from "./model/token/token.ts";
import type { Assessment } from "./shard/actions.ts";
import type { Claim } from "./shard/admission.ts";
import { metered } from "./work-share.ts";
/** The policy's decision on a described request, for a number of executions. */
export interface Judged {
  count: number;
  decision: Decision;
  assessment: Assessment;
  /** The operation that decided, and that names the action. */
  subject: DescribedSubject;
  shape: ActionShape;
}

/** A judged call, with the grant that it claims. */
export interface DecidedCall extends DescribedCall, Judged {
  claim: Claim;
  /** Known here only when the claim brings its own. */
  allowance?: Allowance;
  /** How the receipt names the claim. */
  token?: Pick<TokenClaims, "iss" | "jti"> & { action_id?: string | null };
}

export function agentOf({ id, roles, owner, record }: Principal): Agent {
  return { id, roles, owner, record };
}

export function judgeCall(
  policy: Policy,
  upstream: string,
  description: Description,
  occasion: Occasion,
): Judged {
  const decision = decide(policy, upstream, description.subjects, occasion);
  const subject = description.subjects[decision.subject] ?? description.subjects[0];
  const assessment = { policyHash: policy.hash, at: occasion.now, agent: occasion.agent };
  return {
    count: occasion.count,
    decision,
    assessment,
    subject,
    shape: new ActionShape(description, subject),
  };
}

/** A call that claims no grant. */
export function decideUnclaimed(
  context: CallerContext,
  described: DescribedCall,
  count: number,
): DecidedCall {
  const { snapshot, caller, clock } = context;
  const occasion = { agent: agentOf(caller), count, now: clock.now() };
  const judged = metered(context, () =>
    judgeCall(snapshot.policy, described.upstream.name, described.description, occasion),
  );
  return { ...described, ...judged, claim: { kind: "none" } };
}

function checkToken(
  context: CallerContext,
  token: string,
  { subjects }: Description,
): Promise<TokenClaims | Refusal> {
  const { policy } = context.snapshot;
  const now = context.clock.now();
  return verifyToken(token, {
    gateway: policy.gateway,
    agent: context.caller.id,
    now,
    keysOf: (iss) =>
      iss === ownIssuer(policy.gateway)
        ? context.keyring().tokenKeysAt(now)
        : policy.issuerFor(iss, subjects)?.jwks.keys,
  });
}

/** Lowers an outside token's count until the rules that match at that count allow it. */
function withinRules(context: CallerContext, once: DecidedCall, wanted: number): DecidedCall {
  let count = Math.min(wanted, once.decision.terms.maxExecutions);
  while (count > 1) {
    const decided = decideUnclaimed(context, once, count);
    if (count <= decided.decision.terms.maxExecutions) return decided;
    count = decided.decision.terms.maxExecutions;
  }
  return once;
}

async function withToken(context: CallerContext, once: DecidedCall, presented: string): Promise<DecidedCall> {
  const claims = await checkToken(context, presented, once.description);
  if (isRefusal(claims)) return { ...once, claim: { kind: "faulty", refusal: claims } };
  const { iss, jti, iat, exp, nbf } = claims;
  const token = { iss, jti };
  const { digest } = once.description;
  if (claims.request_digest !== digest) {
    const detail = "This is not the request that the token was issued for. The token has not been spent.";
    const refusal = refuse("digest_mismatch", detail, { facts: { request_digest: digest } });
    return { ...once, token, claim: { kind: "faulty", refusal } };
  }
  if (iss === ownIssuer(context.snapshot.policy.gateway))
    return {
      ...once,
      token,
      claim: { kind: "action", id: jti, byToken: true, withdrawals: claims.withdrawals ?? 0 },
    };
  const capped = withinRules(context, once, claims.max_uses ?? 1);
  const allowance = { count: capped.count, notBefore: (nbf ?? iat) * SECOND, expiresAt: exp * SECOND };
  return { ...capped, token, allowance, claim: { kind: "outside", iss, jti, iat, exp, nbf } };
}

/** A bad token is a claim too: the shard says first whether a kill or an earlier run comes before it. */
export function decideCall(
  context: CallerContext,
  described: DescribedCall,
): DecidedCall | Promise<DecidedCall> {
  const { actionId, token, continues, collects } = described.call;
  const decided = decideUnclaimed(context, described, continues?.allowance.count ?? 1);
  if (continues) {
    const { allowance, iss, jti } = continues;
    return { ...decided, allowance, token: { iss, jti, action_id: continues.actionId }, claim: continues };
  }
  if (actionId && collects) return { ...decided, claim: { kind: "reply", id: actionId } };
  if (actionId) return { ...decided, claim: { kind: "action", id: actionId, byToken: false } };
  return token === null ? decided : withToken(context, decided, token);
}
