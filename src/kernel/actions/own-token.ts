import type { CallerContext } from "../context.ts";
import { SECOND } from "../model/time.ts";
import { MAX_TOKEN_LIFE, ownIssuer, signJwt, TOKEN_TYPE, type TokenClaims } from "../model/token/token.ts";
import type { StoredAction } from "../shard/actions.ts";

/** An approved action's grant as a token. It is never stored: signing it again gives the same text. */
export function tokenFor({ keyring, snapshot }: CallerContext, action: StoredAction): string | undefined {
  if (action.status !== "approved" || action.approvedAt === null) return undefined;
  const { gateway } = snapshot.policy;
  const iat = Math.floor(action.approvedAt / SECOND);
  const claims: TokenClaims = {
    iss: ownIssuer(gateway),
    aud: gateway,
    sub: action.agent,
    jti: action.id,
    iat,
    nbf: Math.max(0, Math.floor(action.notBefore / SECOND)),
    // Rounded up: the shard holds the grant to the millisecond.
    exp: Math.min(Math.ceil(action.endsAt / SECOND), iat + MAX_TOKEN_LIFE / SECOND),
    request_digest: action.digest,
    action_hash: action.actionHash,
    max_uses: action.count,
    withdrawals: action.withdrawals,
  };
  return signJwt(keyring().signer, TOKEN_TYPE, claims);
}
