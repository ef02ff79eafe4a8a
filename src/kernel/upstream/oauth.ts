import type { AccessToken } from "../control/oauth/exchange.ts";
import type { OAuthCredential } from "../model/policy/schema/credential.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import type { Platform } from "../runtime/host.ts";
import { logFault } from "../runtime/log.ts";
import { askControl } from "../runtime/stubs.ts";

/** One isolate's copies of upstreams' OAuth tokens, so that only a call which finds none asks Control. */
export class AccessTokens {
  readonly #platform: Platform;
  /** Weak, so that they go with the policy that names their credential. */
  readonly #tokens = new WeakMap<OAuthCredential, AccessToken & { rejected?: true }>();

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  async get(credential: OAuthCredential): Promise<string | Refusal> {
    const { stubs, clock } = this.#platform;
    const known = this.#tokens.get(credential);
    if (known && !known.rejected && clock.now() < known.renewAt) return known.value;
    const rejected = known?.rejected ? known.value : null;
    const token = await askControl(stubs, "oauthToken", { credential, rejected }).catch((error) => {
      logFault("oauth", error);
      return refuse("unavailable", "The gateway could not get an access token. Try again shortly.");
    });
    if (isRefusal(token)) return token;
    this.#tokens.set(credential, token);
    return token.value;
  }

  /** The next call gets a new token. The call that met the 401 is not sent again. */
  reject(credential: OAuthCredential, value: string): void {
    const known = this.#tokens.get(credential);
    if (known?.value === value) known.rejected = true;
  }
}
