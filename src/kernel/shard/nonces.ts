import { SECOND } from "../model/time.ts";
import { metaValue } from "../runtime/meta.ts";
import type { Schema, Sql } from "../runtime/sql.ts";

// Only outside tokens have rows here: the gateway's own are counted on their action.
export const noncesSchema: Schema = {
  name: "nonces",
  steps: [
    `CREATE TABLE nonces (
      iss TEXT NOT NULL, jti TEXT NOT NULL, uses INTEGER NOT NULL, max_uses INTEGER NOT NULL, expires_at INTEGER NOT NULL,
      PRIMARY KEY (iss, jti)) WITHOUT ROWID`,
    "CREATE INDEX nonces_by_expiry ON nonces (expires_at)",
  ],
};

/** A token that expired by this time counts as spent, whatever the clock says: its row may be gone. */
const PRUNED_UNTIL = metaValue("nonces_pruned_until", 0);

export interface Nonce {
  iss: string;
  jti: string;
}

/** A later token with the same nonce cannot raise the limit that the first one set. */
export function isSpent(sql: Sql, { iss, jti, exp }: Nonce & { exp?: number }, maxUses: number): boolean {
  if (exp !== undefined && exp * SECOND <= PRUNED_UNTIL.get(sql)) return true;
  const [row] = sql.all<{ uses: number; max_uses: number }>(
    "SELECT uses, max_uses FROM nonces WHERE iss = ? AND jti = ?",
    iss,
    jti,
  );
  return row !== undefined && row.uses >= Math.min(row.max_uses, maxUses);
}

export function spendNonce(sql: Sql, { iss, jti }: Nonce, maxUses: number, expiresAt: number): void {
  sql.run(
    `INSERT INTO nonces VALUES (?, ?, 1, ?, ?)
     ON CONFLICT (iss, jti) DO UPDATE SET uses = uses + 1, expires_at = max(expires_at, excluded.expires_at)`,
    iss,
    jti,
    maxUses,
    expiresAt,
  );
}

export function returnNonce(sql: Sql, { iss, jti }: Nonce): void {
  sql.run("UPDATE nonces SET uses = uses - 1 WHERE iss = ? AND jti = ?", iss, jti);
}

/** Returns how many it deleted. */
export function pruneNonces(sql: Sql, expiredBy: number, limit: number): number {
  const pruned = sql.all<{ expires_at: number }>(
    `DELETE FROM nonces WHERE (iss, jti) IN (SELECT iss, jti FROM nonces WHERE expires_at <= ? LIMIT ?)
     RETURNING expires_at`,
    expiredBy,
    limit,
  );
  const expiries = pruned.map(({ expires_at }) => expires_at);
  if (pruned.length > 0) PRUNED_UNTIL.set(sql, Math.max(PRUNED_UNTIL.get(sql), ...expiries));
  return pruned.length;
}
