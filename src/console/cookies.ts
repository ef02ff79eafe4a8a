import { parse, serialize } from "hono/utils/cookie";
import { SECOND } from "../core/time.ts";
import { openTicket, sealTicket, type Ticket } from "../core/token/ticket.ts";
import type { Arrival } from "../gate/visit.ts";
import { keyringOf } from "../state/keyring.ts";
import { BASE } from "./paths.ts";

type Kept = "login" | "notice";

const isSecure = ({ origin }: Arrival): boolean => origin.startsWith("https:");

/** `__Host-` keeps a sibling subdomain from planting one. It needs HTTPS, which a local gateway lacks. */
function cookieName(arrival: Arrival, purpose: Kept): string {
  return `${isSecure(arrival) ? "__Host-" : ""}countersign-${purpose}`;
}

export function readCookie<Purpose extends Kept>(
  arrival: Arrival,
  request: Request,
  purpose: Purpose,
): Ticket<Purpose> | null {
  const name = cookieName(arrival, purpose);
  const text = parse(request.headers.get("cookie") ?? "", name)[name];
  return openTicket(keyringOf(arrival.env).macKeys, purpose, text, arrival.clock.now());
}

/** A `Set-Cookie` value. Null removes the cookie. */
export function writeCookie<Purpose extends Kept>(
  arrival: Arrival,
  purpose: Purpose,
  ticket: Ticket<Purpose> | null,
): string {
  const value = ticket ? sealTicket(keyringOf(arrival.env).macKey, purpose, ticket) : "";
  return serialize(cookieName(arrival, purpose), value, {
    ...(isSecure(arrival) ? { secure: true, path: "/" } : { path: BASE }),
    httpOnly: true,
    // Not Strict, or a link in a chat message would always land on the sign-in page.
    sameSite: "Lax",
    maxAge: ticket ? Math.ceil((ticket.expiresAt - arrival.clock.now()) / SECOND) : 0,
  });
}
