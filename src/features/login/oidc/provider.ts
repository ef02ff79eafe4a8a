import { hash } from "node:crypto";
import * as oauth from "oauth4webapi";
import type { OidcSettings } from "../../../app/sign-in.ts";
import type { RequestContext } from "../../../kernel/context.ts";
import { secureUrlWithQuery } from "../../../kernel/model/policy/schema/common.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { MINUTE, SECOND } from "../../../kernel/model/time.ts";
import { consoleUrl } from "../../../kernel/protocols/links.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import { readSecret } from "../../../kernel/upstream/secret.ts";
import { claimAt, emailProof, type ProviderAccount, type ProviderClaims, readAccount } from "./claims.ts";

export const CALLBACK_PATH = "/sign-in/oidc/callback";

const METADATA_FRESH_FOR = 5 * MINUTE;
const ANSWER_WITHIN = 10 * SECOND;

/** The random values that tie a provider's answer to the browser that asked. */
export interface SignInSecrets {
  state: string;
  nonce: string;
  verifier: string;
}

class InsecureEndpoint extends Error {}

function secured(endpoint: string | undefined): string {
  const url = secureUrlWithQuery.safeParse(endpoint).data;
  if (!url) throw new InsecureEndpoint("its metadata lacks an endpoint, or has one that is not HTTPS");
  return url;
}

const REQUESTS = {
  // The library would refuse loopback too. `secured` applies the policy's own rule in its place.
  [oauth.allowInsecureRequests]: true,
  [oauth.customFetch]: (url: string, init: oauth.CustomFetchOptions<string, URLSearchParams | undefined>) =>
    fetch(secured(url), { ...init, cache: "no-store", signal: AbortSignal.timeout(ANSWER_WITHIN) }),
};

function clientAuthentication(
  secret: string | undefined,
  server: oauth.AuthorizationServer,
): oauth.ClientAuth {
  if (!secret) return oauth.None();
  if (server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") === false)
    return oauth.ClientSecretPost(secret);
  // The library's own also escapes `-`, `_` and `.`, which not every provider decodes.
  return (_server, { client_id }, _body, headers) =>
    headers.set("Authorization", `Basic ${btoa([client_id, secret].map(encodeURIComponent).join(":"))}`);
}

/** The library's errors hold the provider's reply, with its tokens, so only their words go any further. */
function providerRefusal(error: unknown): Refusal {
  if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError) {
    const said = [error.error, error.error_description].filter(Boolean).join(": ");
    return refuse("forbidden", `The identity provider refused the sign-in: ${quoted(said)}.`);
  }
  if (error instanceof oauth.WWWAuthenticateChallengeError)
    return refuse(
      "forbidden",
      "The identity provider refused the gateway. Check sign_in.oidc's client_id and secret.",
    );
  if (
    error instanceof oauth.OperationProcessingError ||
    error instanceof oauth.UnsupportedOperationError ||
    error instanceof InsecureEndpoint
  )
    return refuse("forbidden", `The identity provider's answer cannot be used: ${error.message}.`);
  logFault("oidc", error);
  return refuse("unavailable", "The identity provider could not be reached. Try again shortly.");
}

/** One isolate's side of the authorization code flow with the company's identity provider. */
export class IdentityProvider {
  #known: { issuer: string; server: oauth.AuthorizationServer; at: number } | undefined;

  async #discover({ clock }: RequestContext, { issuer }: OidcSettings): Promise<oauth.AuthorizationServer> {
    const known = this.#known;
    // A copy: the library keeps signing keys with the object, and would miss a rotation for a minute.
    if (known?.issuer === issuer && clock.now() - known.at < METADATA_FRESH_FOR) return { ...known.server };
    const url = new URL(issuer);
    const server = await oauth.processDiscoveryResponse(url, await oauth.discoveryRequest(url, REQUESTS));
    this.#known = { issuer, server, at: clock.now() };
    return server;
  }

  async authorizationUrl(
    context: RequestContext,
    settings: OidcSettings,
    { state, nonce, verifier }: SignInSecrets,
  ): Promise<string | Refusal> {
    try {
      const server = await this.#discover(context, settings);
      // Some providers send groups only for this scope, and others refuse a scope that they do not know.
      const groups = server.scopes_supported?.includes("groups") ? " groups" : "";
      const url = new URL(secured(server.authorization_endpoint));
      for (const [name, value] of Object.entries({
        response_type: "code",
        client_id: settings.client_id,
        redirect_uri: consoleUrl(context.origin, CALLBACK_PATH),
        scope: settings.scope ?? `openid email profile${groups}`,
        state,
        nonce,
        code_challenge: hash("sha256", verifier, "base64url"),
        code_challenge_method: "S256",
      }))
        url.searchParams.set(name, value);
      return url.href;
    } catch (error) {
      return providerRefusal(error);
    }
  }

  /** Redeems the code that the browser came back with. The provider's tokens are not kept. */
  async accountOf(
    context: RequestContext,
    settings: OidcSettings,
    { state, nonce, verifier }: SignInSecrets,
    answer: URLSearchParams,
  ): Promise<ProviderAccount | Refusal> {
    const secret = settings.secret && readSecret(context.env, settings.secret);
    if (isRefusal(secret)) return secret;
    const client = { client_id: settings.client_id };
    try {
      const server = await this.#discover(context, settings);
      const reply = await oauth.authorizationCodeGrantRequest(
        server,
        client,
        clientAuthentication(secret, server),
        oauth.validateAuthResponse(server, client, answer, state),
        consoleUrl(context.origin, CALLBACK_PATH),
        verifier,
        REQUESTS,
      );
      const tokens = await oauth.processAuthorizationCodeResponse(server, client, reply, {
        expectedNonce: nonce,
      });
      await oauth.validateApplicationLevelSignature(server, reply, REQUESTS);
      const idToken = oauth.getValidatedIdTokenClaims(tokens);
      if (!idToken?.sub) return refuse("forbidden", "The identity provider named no subject.");
      const sources: ProviderClaims[] = [idToken];
      const hasGroups = claimAt(idToken, settings.groups_claim) !== undefined;
      const hasEmail = idToken.email !== undefined && emailProof(idToken) !== undefined;
      if (!(hasGroups && hasEmail) && server.userinfo_endpoint) {
        const more = await oauth.userInfoRequest(server, client, tokens.access_token, REQUESTS);
        // AD FS always answers UserInfo with a 401. Any other fault refuses, or the person could be registered twice.
        if (!hasGroups || more.status !== 401)
          sources.push(await oauth.processUserInfoResponse(server, client, idToken.sub, more));
      }
      return readAccount(settings, idToken.sub, sources);
    } catch (error) {
      return providerRefusal(error);
    }
  }
}
