import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import { newId } from "../../../kernel/model/ids.ts";
import type { JsonObject } from "../../../kernel/model/json/value.ts";
import { stillStands } from "../../../kernel/model/principal.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { HOUR } from "../../../kernel/model/time.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import type { Schema } from "../../../kernel/runtime/sql.ts";
import { identityOfPerson } from "./identities.ts";

export const LOGIN_LASTS = 12 * HOUR;

export const loginsSchema: Schema = {
  name: "logins",
  steps: [
    "CREATE TABLE logins (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE spent_challenges (nonce TEXT PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID",
  ],
};

const REPLAYED = refuse("forbidden", "That answer from the passkey has been used. Try again.");

/** False if it has been spent before, or has expired. */
export function spendOnce({ sql, clock }: ControlScope, { nonce, expiresAt }: Ticket<"challenge">): boolean {
  const now = clock.now();
  sql.run("DELETE FROM spent_challenges WHERE expires_at <= ?", now);
  return (
    now < expiresAt &&
    sql.all("INSERT OR IGNORE INTO spent_challenges VALUES (?, ?) RETURNING 1", nonce, expiresAt).length > 0
  );
}

export function spendChallenge(control: ControlScope, challenge: Ticket<"challenge">): Refusal | null {
  return control.commit(() => spendOnce(control, challenge)) ? null : REPLAYED;
}

export function recordLogin(
  { sql, snapshot, clock, ledger }: ControlScope,
  person: string,
  lasts: number,
  details: JsonObject,
): Ticket<"login"> {
  const now = clock.now();
  const [login, expiresAt] = [newId("login"), now + lasts];
  sql.run("DELETE FROM logins WHERE expires_at <= ?", now);
  sql.run("INSERT INTO logins VALUES (?, ?)", login, expiresAt);
  ledger.append(
    gateReceipt({ home: "control", now, requester: person, operation: "gate.login" }, { details }),
  );
  return { login, person, epoch: snapshot.epoch, expiresAt };
}

export interface LoginRequest {
  person: string;
  passkey: string;
  challenge: Ticket<"challenge">;
}

/** The Worker has verified the passkey's assertion. */
export function openLogin(
  control: ControlScope,
  { person, passkey, challenge }: LoginRequest,
): Ticket<"login"> | Refusal {
  const { snapshot } = control;
  if (!stillStands(snapshot.principals.get(person), null))
    return refuse("inactive_caller", `"${person}" has been deactivated.`);
  if (!snapshot.get(passkeysOf(person)).some(({ id }) => id === passkey))
    return refuse("unknown_caller", "This passkey has been removed. Ask an admin for an enrolment link.");
  return control.commit(() =>
    spendOnce(control, challenge)
      ? { ...recordLogin(control, person, LOGIN_LASTS, { passkey_id: passkey }), passkey }
      : REPLAYED,
  );
}

/** One that a provider vouched for ends when a later sign-in shows the person in no group. */
export function isLoginOpen(control: ControlScope, { login, person, issuer }: Ticket<"login">): boolean {
  if (issuer && !identityOfPerson(control, issuer, person)?.groups.length) return false;
  return control.sql.all("SELECT 1 FROM logins WHERE id = ?", login).length > 0;
}

export function closeLogin({ sql }: ControlScope, { login }: { login: string }): null {
  sql.run("DELETE FROM logins WHERE id = ?", login);
  return null;
}
