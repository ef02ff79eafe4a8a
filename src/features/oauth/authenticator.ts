import { readForStranger, signInSettings } from "../../app/sign-in.ts";
import type { RequestContext } from "../../kernel/context.ts";
import type { ControlSnapshot } from "../../kernel/control/snapshot.ts";
import type { Authenticator } from "../../kernel/feature.ts";
import type { Credentials } from "../../kernel/identify.ts";
import { isRefusal, refuse } from "../../kernel/model/refusal.ts";
import type { Ticket } from "../../kernel/model/token/ticket.ts";
import { mcpAddress, sentPath, servesMcp } from "./resources.ts";
import { connectionIdentity } from "./standing.ts";
import { openOAuth, TOKEN_PREFIXES } from "./tokens.ts";

export const RESOURCE_METADATA = "/.well-known/oauth-protected-resource";

const MAX_REMEMBERED_TOKENS = 5000;

const BAD_TOKEN = refuse("unknown_caller", "The access token has expired, or is not this gateway's.");
const WRONG_RESOURCE = refuse(
  "unknown_caller",
  "The access token works only at the MCP endpoint that it is for.",
);

async function challenge(context: RequestContext, { url, headers }: Request): Promise<string | null> {
  const path = sentPath(url, context.origin);
  const address = mcpAddress(path);
  if (!address) return null;
  const isOffered = (snapshot: ControlSnapshot): boolean =>
    !!signInSettings(snapshot)?.agents && servesMcp(snapshot, address);
  const offered = headers.get("authorization") ?? headers.get("x-api-key");
  // A made-up key reaches no Durable Object, so it gets what the isolate knows already.
  const mayAsk = !offered || offered.includes(TOKEN_PREFIXES.access);
  if (!(mayAsk ? await readForStranger(context, isOffered) : isOffered(context.cache.current))) return null;
  const metadata = `resource_metadata="${context.origin}${RESOURCE_METADATA}${path}"`;
  return offered ? `Bearer error="invalid_token", ${metadata}` : `Bearer ${metadata}`;
}

/** Knows connected agents by their access tokens, with no more requests than a key takes. */
export function oauthAuthenticator(): Authenticator {
  const authentic = new Map<string, Ticket<"access">>();
  return {
    challenge,
    async authenticate(context, bearer, request) {
      if (!bearer.startsWith(TOKEN_PREFIXES.access)) return null;
      const { origin, cache, clock } = context;
      const token = authentic.get(bearer) ?? openOAuth(context, "access", bearer);
      if (!token || token.expiresAt <= clock.now()) return BAD_TOKEN;
      if (authentic.size >= MAX_REMEMBERED_TOKENS) authentic.clear();
      authentic.set(bearer, token);

      const address = mcpAddress(sentPath(request.url, origin));
      if (!address || (token.resource !== origin && token.resource !== origin + address.path))
        return WRONG_RESOURCE;
      const credentials: Credentials = {
        epoch: token.epoch,
        identify: (snapshot) =>
          servesMcp(snapshot, address) ? connectionIdentity(snapshot, token) : WRONG_RESOURCE,
      };
      // A role can be given back. No shard hears of a refusal here, so none would say that it is stale.
      if (cache.current.epoch >= token.epoch && isRefusal(credentials.identify(cache.current)))
        await cache.reloadForStranger();
      return credentials;
    },
  };
}
