import type { AccessToken } from "../control/oauth/exchange.ts";
import type { OAuthCredential } from "../model/policy/schema/credential.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import type { Env } from "../runtime/env.ts";
import { logFault } from "../runtime/log.ts";
import { askControl, stubsOf } from "../runtime/stubs.ts";

/** This isolate's copies, so that only a call which finds none asks Control. They go with their policy. */
const tokens = new WeakMap<OAuthCredential, AccessToken & { rejected?: true }>();

export async function accessToken(env: Env, credential: OAuthCredential): Promise<string | Refusal> {
  const known = tokens.get(credential);
  if (known && !known.rejected && Date.now() < known.renewAt) return known.value;
  const rejected = known?.rejected ? known.value : null;
  const token = await askControl(stubsOf(env), "oauthToken", { credential, rejected }).catch((error) => {
    logFault("oauth", error);
    return refuse("unavailable", "The gateway could not get an access token. Try again shortly.");
  });
  if (isRefusal(token)) return token;
  tokens.set(credential, token);
  return token.value;
}

/** The next call gets a new token. The call that met the 401 is not sent again. */
export function rejectToken(credential: OAuthCredential, value: string): void {
  const known = tokens.get(credential);
  if (known?.value === value) known.rejected = true;
}
