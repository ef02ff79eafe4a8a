import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import { newId } from "../../../kernel/model/ids.ts";
import { stillStands } from "../../../kernel/model/principal.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { HOUR } from "../../../kernel/model/time.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import type { Schema } from "../../../kernel/runtime/sql.ts";

const LOGIN_LASTS = 12 * HOUR;

export const loginsSchema: Schema = {
  name: "logins",
  steps: [
    "CREATE TABLE logins (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE spent_challenges (nonce TEXT PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID",
  ],
};

function spend({ sql, clock }: ControlScope, { nonce, expiresAt }: Ticket<"challenge">): Refusal | null {
  const now = clock.now();
  sql.run("DELETE FROM spent_challenges WHERE expires_at <= ?", now);
  const isFresh =
    now < expiresAt &&
    sql.all("INSERT OR IGNORE INTO spent_challenges VALUES (?, ?) RETURNING 1", nonce, expiresAt).length > 0;
  return isFresh ? null : refuse("forbidden", "That answer from the passkey has been used. Try again.");
}

export function spendChallenge(control: ControlScope, challenge: Ticket<"challenge">): Refusal | null {
  return control.commit(() => spend(control, challenge));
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
  const { sql, snapshot, clock, ledger } = control;
  if (!stillStands(snapshot.principals.get(person), null))
    return refuse("inactive_caller", `"${person}" has been deactivated.`);
  if (!snapshot.get(passkeysOf(person)).some(({ id }) => id === passkey))
    return refuse("unknown_caller", "This passkey has been removed. Ask an admin for an enrolment link.");
  return control.commit(() => {
    const replayed = spend(control, challenge);
    if (replayed) return replayed;
    const now = clock.now();
    const [login, expiresAt] = [newId("login"), now + LOGIN_LASTS];
    sql.run("DELETE FROM logins WHERE expires_at <= ?", now);
    sql.run("INSERT INTO logins VALUES (?, ?)", login, expiresAt);
    const event = { home: "control", now, requester: person, operation: "gate.login" } as const;
    ledger.append(gateReceipt(event, { details: { passkey_id: passkey } }));
    return { login, person, passkey, epoch: snapshot.epoch, expiresAt };
  });
}

export function isLoginOpen({ sql }: ControlScope, { login }: { login: string }): boolean {
  return sql.all("SELECT 1 FROM logins WHERE id = ?", login).length > 0;
}

export function closeLogin({ sql }: ControlScope, { login }: { login: string }): null {
  sql.run("DELETE FROM logins WHERE id = ?", login);
  return null;
}
