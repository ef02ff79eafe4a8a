import type { RequestContext } from "../../../kernel/context.ts";
import { newId } from "../../../kernel/model/ids.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import { openTicket, sealTicket, type Ticket } from "../../../kernel/model/token/ticket.ts";

const CHALLENGE_LASTS = 5 * MINUTE;

/** Nothing is stored until it is answered, so anyone may ask for one. Control then spends it. */
export function newChallenge({ keyring, clock }: RequestContext): { ticket: string; nonce: string } {
  const challenge = { nonce: newId("chal"), expiresAt: clock.now() + CHALLENGE_LASTS };
  return { ticket: sealTicket(keyring().macKey, "challenge", challenge), nonce: challenge.nonce };
}

export function openChallenge(
  { keyring, clock }: RequestContext,
  ticket: string,
): Ticket<"challenge"> | Refusal {
  return (
    openTicket(keyring().macKeys, "challenge", ticket, clock.now()) ??
    refuse("forbidden", "The passkey took too long to answer. Try again.")
  );
}
