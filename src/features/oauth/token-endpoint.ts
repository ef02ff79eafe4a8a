import { hash } from "node:crypto";
import type { RequestContext } from "../../kernel/context.ts";
import { hashBytes } from "../../kernel/model/hash.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { HOUR, SECOND } from "../../kernel/model/time.ts";
import { hashApiKey, openApiKey } from "../../kernel/model/token/api-key.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { TokenBuckets } from "../../kernel/runtime/token-buckets.ts";
import { CLI_CLIENT } from "./cli-client.ts";
import { documentUrl } from "./client-document.ts";
import type { Renewal } from "./control/connections.ts";
import { OAuthError } from "./errors.ts";
import { canonicalResource } from "./resources.ts";
import { type ConnectionRef, openOAuth, sealOAuth } from "./tokens.ts";

export type OAuthForm = Partial<Record<string, string>>;

const ACCESS_TOKEN_LASTS = HOUR;

export const UNKNOWN_CLIENT = new OAuthError(
  "invalid_client",
  "The client_id is missing, or is not known here.",
);
const TOO_OFTEN = new OAuthError(
  "slow_down",
  "This connection asks for tokens too often. Wait a few seconds.",
);

const missing = (name: string): OAuthError => new OAuthError("invalid_request", `${name} is required.`);
const invalidGrant = (cause: string): OAuthError => new OAuthError("invalid_grant", cause);

/** The hash by which codes and tokens name their client. */
function clientOf(context: RequestContext, { client_id = "" }: OAuthForm): string | null {
  const isKnown =
    client_id === CLI_CLIENT.id || documentUrl(client_id) || openOAuth(context, "client", client_id);
  return isKnown ? hashBytes(client_id) : null;
}

/** A token request may repeat the granted resource, or narrow the whole gateway to one endpoint. */
function targetOf({ origin }: RequestContext, granted: string, asked = granted): string | OAuthError {
  const resource = canonicalResource(origin, asked);
  return resource && (resource === granted || granted === origin)
    ? resource
    : new OAuthError("invalid_target", `The grant is for ${granted}.`);
}

function tokenReply(context: RequestContext, renewal: Renewal | Refusal, resource: string): object {
  if (isRefusal(renewal)) return invalidGrant(renewal.detail);
  const { connection, epoch, generation, endsAt } = renewal;
  const now = context.clock.now();
  const expiresAt = Math.min(now + ACCESS_TOKEN_LASTS, endsAt);
  return {
    access_token: sealOAuth(context, "access", { ...connection, resource, epoch, expiresAt }),
    token_type: "Bearer",
    expires_in: Math.floor((expiresAt - now) / SECOND),
    refresh_token: sealOAuth(context, "refresh", { ...connection, generation, expiresAt: endsAt }),
  };
}

/** Only an authentic code or token reaches Control, and only so often, so nobody can crowd out a kill. */
export class TokenEndpoint {
  readonly #buckets = new TokenBuckets({ burst: 60, perSecond: 1 });

  async issue(context: RequestContext, form: OAuthForm): Promise<object> {
    const { grant_type } = form;
    if (!grant_type) return missing("grant_type");
    if (grant_type !== "authorization_code" && grant_type !== "refresh_token")
      return new OAuthError("unsupported_grant_type", "Use authorization_code or refresh_token.");
    const client = clientOf(context, form);
    if (!client) return UNKNOWN_CLIENT;
    return grant_type === "refresh_token"
      ? this.#refresh(context, client, form)
      : this.#redeem(context, client, form);
  }

  /** RFC 7009. Either token ends the whole connection. */
  async revoke(context: RequestContext, form: OAuthForm): Promise<object> {
    const client = clientOf(context, form);
    if (!client) return UNKNOWN_CLIENT;
    if (!form.token) return missing("token");
    if (form.client_id === CLI_CLIENT.id) return this.#revokeKey(context, form.token);
    const token: ConnectionRef | null =
      openOAuth(context, "refresh", form.token) ?? openOAuth(context, "access", form.token);
    if (!token) return {};
    if (token.client !== client) return invalidGrant("The token was issued to another client.");
    if (!this.#buckets.take(token.agent, context.clock.now())) return TOO_OFTEN;
    // A refusal means that it has ended already, which the RFC counts as success.
    await askControl(context.stubs, "endConnection", { actor: null, input: { id: token.keyId } });
    return {};
  }

  async #revokeKey({ keyring, clock, stubs }: RequestContext, key: string): Promise<object> {
    const person = openApiKey(keyring().macKeys, key)?.principal;
    if (!person) return {};
    if (!this.#buckets.take(person, clock.now())) return TOO_OFTEN;
    const revoked = await askControl(stubs, "signOutCli", {
      actor: null,
      input: { person, hash: hashApiKey(key) },
    });
    return isRefusal(revoked) ? invalidGrant(revoked.detail) : {};
  }

  async #redeem(context: RequestContext, client: string, form: OAuthForm): Promise<object> {
    const { code_verifier, redirect_uri } = form;
    if (!form.code) return missing("code");
    if (!code_verifier) return missing("code_verifier");
    const code = openOAuth(context, "code", form.code);
    if (code?.client !== client) return invalidGrant("The code has expired, or is not this client's.");
    // OAuth 2.1 lets a client leave it out, since PKCE does its work.
    if (redirect_uri && hashBytes(redirect_uri) !== code.redirect)
      return invalidGrant("The redirect_uri is not the one that the code was sent to.");
    if (
      !/^[\w.~-]{43,128}$/.test(code_verifier) ||
      hash("sha256", code_verifier, "base64url") !== code.challenge
    )
      return invalidGrant("The code_verifier does not match the code_challenge.");
    const resource = targetOf(context, code.resource, form.resource);
    if (resource instanceof OAuthError) return resource;
    if (!this.#buckets.take(code.person, context.clock.now())) return TOO_OFTEN;

    const actor = { id: code.person, keyId: null };
    if (code.host) {
      const made = await askControl(context.stubs, "connectHost", {
        actor,
        input: { ...code, host: code.host },
      });
      return tokenReply(context, isRefusal(made) ? made : made.result, resource);
    }
    const made = await askControl(context.stubs, "signInCli", { actor, input: code });
    if (isRefusal(made)) return invalidGrant(made.detail);
    const { key, lasts } = made.result;
    return { access_token: key, token_type: "Bearer", expires_in: lasts / SECOND, principal: code.person };
  }

  async #refresh(context: RequestContext, client: string, form: OAuthForm): Promise<object> {
    if (!form.refresh_token) return missing("refresh_token");
    const token = openOAuth(context, "refresh", form.refresh_token);
    if (token?.client !== client)
      return invalidGrant("The refresh token has expired, or is not this client's.");
    const resource = targetOf(context, token.resource, form.resource);
    if (resource instanceof OAuthError) return resource;
    if (!this.#buckets.take(token.agent, context.clock.now())) return TOO_OFTEN;
    return tokenReply(context, await askControl(context.stubs, "rotateRefreshToken", token), resource);
  }
}
