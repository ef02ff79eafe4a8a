import type { OAuthCredential } from "../../model/policy/schema/credential.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { SECOND } from "../../model/time.ts";
import { Mutex } from "../../runtime/mutex.ts";
import { readSecret } from "../../upstream/secret.ts";
import type { ControlScope } from "../scope.ts";
import { type AccessToken, exchange, type OAuthGrant } from "./exchange.ts";
import { loadTokens, saveTokens, slotOf } from "./vault.ts";

/** A failure answers for this long, so that waiting agents cannot get the client locked out. */
const PAUSE_AFTER_FAILURE = 5 * SECOND;

export interface TokenRequest {
  credential: OAuthCredential;
  /** An access token that the upstream has turned down. */
  rejected: string | null;
}

/** One credential's requests run one at a time: a second refresh could spend a rotated token twice. */
export interface TokenQueue {
  mutex: Mutex;
  failure?: { refusal: Refusal; until: number };
}

function grantOf({ env }: ControlScope, credential: OAuthCredential): OAuthGrant | Refusal {
  const clientSecret = credential.secret ? readSecret(env, credential.secret) : null;
  if (isRefusal(clientSecret)) return clientSecret;
  const refreshToken = "refresh_token" in credential ? readSecret(env, credential.refresh_token) : null;
  return isRefusal(refreshToken) ? refreshToken : { credential, clientSecret, refreshToken };
}

export function oauthToken(
  control: ControlScope,
  request: TokenRequest,
): Promise<AccessToken | Refusal> | Refusal {
  const { sql, clock } = control;
  const grant = grantOf(control, request.credential);
  if (isRefusal(grant)) return grant;
  const slot = slotOf(grant);
  const queue = control.tokenQueues.get(slot.id) ?? { mutex: new Mutex() };
  control.tokenQueues.set(slot.id, queue);

  return queue.mutex.run(async () => {
    const kept = await loadTokens(sql, slot);
    if (kept && kept.access.value !== request.rejected && clock.now() < kept.access.renewAt)
      return kept.access;
    if (queue.failure && clock.now() < queue.failure.until) return queue.failure.refusal;
    const fresh = await exchange(clock, { ...grant, refreshToken: kept?.refreshToken ?? grant.refreshToken });
    if (isRefusal(fresh)) {
      queue.failure = { refusal: fresh, until: clock.now() + PAUSE_AFTER_FAILURE };
      return fresh;
    }
    // A crash before this line loses a rotated refresh token, and an admin must set a new one.
    await saveTokens(sql, slot, fresh);
    return fresh.access;
  });
}
