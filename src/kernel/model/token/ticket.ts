import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";

/** What each kind of ticket carries. The purpose is under the MAC, so one kind cannot pass as another. */
export interface Tickets {
  enrolment: { link: string; person: string };
  challenge: { nonce: string };
  /** Opened by a passkey, or else by the identity provider `issuer`. */
  login: { login: string; person: string; epoch: number; passkey?: string; issuer?: string };
  notice: { text: string; tone: "good" | "warn" | "bad" };
}

export type Ticket<Purpose extends keyof Tickets> = Tickets[Purpose] & { expiresAt: number };

const TICKET = /^([\w-]{1,4000})\.([\w-]{43})$/;

function mac(secret: string, purpose: string, payload: string): string {
  return createHmac("sha256", secret).update(`ticket ${purpose} ${payload}`).digest("base64url");
}

/** A value that a browser keeps for us. It can read it, and cannot change it or make one up. */
export function sealTicket<Purpose extends keyof Tickets>(
  secret: string,
  purpose: Purpose,
  ticket: Ticket<Purpose>,
): string {
  const payload = Buffer.from(JSON.stringify(ticket)).toString("base64url");
  return `${payload}.${mac(secret, purpose, payload)}`;
}

/** Null for one that is made up, or has expired. */
export function openTicket<Purpose extends keyof Tickets>(
  secrets: string[],
  purpose: Purpose,
  text: string | undefined,
  now: number,
): Ticket<Purpose> | null {
  const [, payload, presented = ""] = TICKET.exec(text ?? "") ?? [];
  if (payload === undefined) return null;
  const authentic = secrets.some((secret) =>
    timingSafeEqual(Buffer.from(mac(secret, purpose, payload)), Buffer.from(presented)),
  );
  if (!authentic) return null;
  const ticket: Ticket<Purpose> = JSON.parse(Buffer.from(payload, "base64url").toString());
  return now < ticket.expiresAt ? ticket : null;
}
