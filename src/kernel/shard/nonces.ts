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
    `CREATE TABLE agents_nonces (
  iss TEXT NOT NULL, jti TEXT NOT NULL, agent TEXT NOT NULL, uses INTEGER NOT NULL, max_uses INTEGER NOT NULL,
  expires_at INTEGER NOT NULL, PRIMARY KEY (iss, jti, agent)) WITHOUT ROWID`,
    // Nobody knows whose these were, so they count for every agent until they expire.
    "INSERT INTO agents_nonces SELECT iss, jti, '', uses, max_uses, expires_at FROM nonces",
    "DROP TABLE nonces",
    "ALTER TABLE agents_nonces RENAME TO nonces",
    "CREATE INDEX nonces_by_expiry ON nonces (expires_at)",
    "ALTER TABLE nonces ADD COLUMN returns INTEGER NOT NULL DEFAULT 0",
  ],
};

/** A token that expired by this time counts as spent, whatever the clock says: its row may be gone. */
const PRUNED_UNTIL = metaValue("nonces_pruned_until", 0);

export interface Nonce {
  iss: string;
  jti: string;
}

/** A later token with the same nonce cannot raise the limit that the first one set. */
export function isSpent(
  sql: Sql,
  agent: string,
  { iss, jti, exp }: Nonce & { exp?: number },
  maxUses: number,
): boolean {
  if (exp !== undefined && exp * SECOND <= PRUNED_UNTIL.get(sql)) return true;
  // As part of the key, or under a GROUP BY, the two agents would cost a temporary table.
  const rows = sql.all<{ uses: number; max_uses: number }>(
    "SELECT uses, max_uses FROM nonces WHERE iss = ? AND jti = ? AND +agent IN (?, '')",
    iss,
    jti,
    agent,
  );
  const uses = rows.reduce((sum, row) => sum + row.uses, 0);
  return rows.length > 0 && uses >= Math.min(maxUses, ...rows.map((row) => row.max_uses));
}

export function spendNonce(
  sql: Sql,
  agent: string,
  { iss, jti }: Nonce,
  maxUses: number,
  expiresAt: number,
): void {
  sql.run(
    `INSERT INTO nonces VALUES (?, ?, ?, 1, ?, ?, 0)
     ON CONFLICT (iss, jti, agent) DO UPDATE SET uses = uses + 1, expires_at = max(expires_at, excluded.expires_at)`,
    iss,
    jti,
    agent,
    maxUses,
    expiresAt,
  );
}

/** Gives a use back, unless `most` have been counted as given back already. */
export function returnNonce(
  sql: Sql,
  agent: string,
  { iss, jti }: Nonce,
  returns: { adding: number; most: number },
): boolean {
  const query =
    "UPDATE nonces SET uses = uses - 1, returns = returns + ? WHERE iss = ? AND jti = ? AND agent = ? AND returns < ? RETURNING 1";
  return sql.all(query, returns.adding, iss, jti, agent, returns.most).length > 0;
}

/** Returns how many it deleted. */
export function pruneNonces(sql: Sql, expiredBy: number, limit: number): number {
  const pruned = sql.all<{ expires_at: number }>(
    `DELETE FROM nonces WHERE (iss, jti, agent) IN (SELECT iss, jti, agent FROM nonces WHERE expires_at <= ? LIMIT ?)
     RETURNING expires_at`,
    expiredBy,
    limit,
  );
  const expiries = pruned.map(({ expires_at }) => expires_at);
  if (pruned.length > 0) PRUNED_UNTIL.set(sql, Math.max(PRUNED_UNTIL.get(sql), ...expiries));
  return pruned.length;
}
