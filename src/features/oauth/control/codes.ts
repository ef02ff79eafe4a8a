import type { ControlScope } from "../../../kernel/control/scope.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import type { Schema } from "../../../kernel/runtime/sql.ts";

export const codesSchema: Schema = {
  name: "oauth_codes",
  steps: ["CREATE TABLE spent_codes (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID"],
};

/** Checks the expiry again by Control's clock, which is the one that forgets spent codes. */
export function codeProblem({ sql, clock }: ControlScope, { id, expiresAt }: Ticket<"code">): Refusal | null {
  const isFresh =
    clock.now() < expiresAt && sql.all("SELECT 1 FROM spent_codes WHERE id = ?", id).length === 0;
  return isFresh ? null : refuse("forbidden", "The code has been used, or has expired.");
}

export function spendCode({ sql, clock }: ControlScope, { id, expiresAt }: Ticket<"code">): void {
  sql.run("DELETE FROM spent_codes WHERE expires_at <= ?", clock.now());
  sql.run("INSERT INTO spent_codes VALUES (?, ?)", id, expiresAt);
}
