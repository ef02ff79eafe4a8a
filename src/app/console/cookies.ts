import { parse, serialize } from "hono/utils/cookie";
import type { RequestContext } from "../../kernel/context.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { openTicket, sealTicket, type Ticket, type Tickets } from "../../kernel/model/token/ticket.ts";
import { BASE } from "./paths.ts";

const isSecure = ({ origin }: RequestContext): boolean => origin.startsWith("https:");

/** `__Host-` keeps a sibling subdomain from planting one. It needs HTTPS, which a local gateway lacks. */
function cookieName(requestContext: RequestContext, purpose: string): string {
  return `${isSecure(requestContext) ? "__Host-" : ""}countersign-${purpose}`;
}

export function readCookie<Purpose extends keyof Tickets>(
  requestContext: RequestContext,
  request: Request,
  purpose: Purpose,
  slot = "",
): Ticket<Purpose> | null {
  const name = cookieName(requestContext, purpose + slot);
  const text = parse(request.headers.get("cookie") ?? "", name)[name];
  return openTicket(requestContext.keyring().macKeys, purpose, text, requestContext.clock.now());
}

/** A `Set-Cookie` value. Null removes the cookie. `slot` tells several of one purpose apart. */
export function writeCookie<Purpose extends keyof Tickets>(
  requestContext: RequestContext,
  purpose: Purpose,
  ticket: Ticket<Purpose> | null,
  slot = "",
): string {
  const value = ticket ? sealTicket(requestContext.keyring().macKey, purpose, ticket) : "";
  return serialize(cookieName(requestContext, purpose + slot), value, {
    ...(isSecure(requestContext) ? { secure: true, path: "/" } : { path: BASE }),
    httpOnly: true,
    // Not Strict, or a link in a chat message would always land on the sign-in page.
    sameSite: "Lax",
    maxAge: ticket ? Math.ceil((ticket.expiresAt - requestContext.clock.now()) / SECOND) : 0,
  });
}
