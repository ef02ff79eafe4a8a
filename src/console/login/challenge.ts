import { newId } from "../../core/ids.ts";
import { type Refusal, refuse } from "../../core/refusal.ts";
import { MINUTE } from "../../core/time.ts";
import { openTicket, sealTicket, type Ticket } from "../../core/token/ticket.ts";
import type { Arrival } from "../../gate/visit.ts";
import { keyringOf } from "../../state/keyring.ts";

const CHALLENGE_LASTS = 5 * MINUTE;

/** Nothing is stored until it is answered, so anyone may ask for one. Control then spends it. */
export function newChallenge({ env, clock }: Arrival): { ticket: string; nonce: string } {
  const challenge = { nonce: newId("chal"), expiresAt: clock.now() + CHALLENGE_LASTS };
  return { ticket: sealTicket(keyringOf(env).macKey, "challenge", challenge), nonce: challenge.nonce };
}

export function openChallenge({ env, clock }: Arrival, ticket: string): Ticket<"challenge"> | Refusal {
  return (
    openTicket(keyringOf(env).macKeys, "challenge", ticket, clock.now()) ??
    refuse("forbidden", "The passkey took too long to answer. Try again.")
  );
}
