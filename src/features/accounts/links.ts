import type { RequestContext } from "../../kernel/context.ts";
import { DAY } from "../../kernel/model/time.ts";
import { openTicket, sealTicket } from "../../kernel/model/token/ticket.ts";
import { consoleUrl } from "../../kernel/protocols/links.ts";
import type { ConsentRequest } from "./account.ts";

declare module "../../kernel/model/token/ticket.ts" {
  interface Tickets {
    /** An upstream's own demand for more scope, so that an agent cannot write one into a link. */
    scope: { upstream: string; scope: string };
  }
}

/** The link is no secret: only the agent's owner, signed in, can use it. */
export function connectUrl(
  context: RequestContext,
  { agent, upstream }: ConsentRequest,
  scope?: string,
): string {
  const expiresAt = context.clock.now() + DAY;
  const query = new URLSearchParams({ agent, upstream });
  if (scope) query.set("more", sealTicket(context.keyring().macKey, "scope", { upstream, scope, expiresAt }));
  return consoleUrl(context.origin, `/accounts/connect?${query}`);
}

export function demandedScope(context: RequestContext, upstream: string, more: string | undefined): string {
  const ticket = openTicket(context.keyring().macKeys, "scope", more, context.clock.now());
  return ticket?.upstream === upstream ? ticket.scope : "";
}

/** Each upstream has its own, so that one's authorization server cannot get another's code (RFC 9700, 4.4.2.2). */
export function accountRedirectUri(origin: string, upstream: string): string {
  return consoleUrl(origin, `/accounts/callback/${encodeURIComponent(upstream)}`);
}

export const CLIENT_DOCUMENTS = "/gate/accounts/client";

/** Null for a gateway without HTTPS, whose document no authorization server would fetch. */
export function clientDocumentUrl(origin: string, upstream: string): string | null {
  return origin.startsWith("https:") ? `${origin}${CLIENT_DOCUMENTS}/${encodeURIComponent(upstream)}` : null;
}
