import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import type { Host } from "../../../kernel/runtime/host.ts";
import type { Schema } from "../../../kernel/runtime/sql.ts";

export const accountVaultSchema: Schema = {
  name: "account_vault",
  steps: [
    `CREATE TABLE account_vault (
      id TEXT PRIMARY KEY, key_name TEXT NOT NULL, expires_at INTEGER NOT NULL, sealed TEXT NOT NULL) WITHOUT ROWID`,
    "CREATE INDEX account_vault_by_expiry ON account_vault (expires_at)",
    "CREATE INDEX account_vault_by_key ON account_vault (key_name)",
  ],
};

const [NONCE_BYTES, TAG_BYTES] = [12, 16];
const RESEAL_AT_ONCE = 200;

/** Each row has a key of its own, so a copy of the storage opens nothing and no row can stand in for another. */
function keyFor(macKey: string, id: string): Buffer {
  return Buffer.from(hkdfSync("sha256", macKey, id, "countersign accounts", 32));
}

export function putSealed({ sql, keyring }: Host, id: string, value: unknown, expiresAt: number): void {
  const { macKey, macKeyNames } = keyring();
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", keyFor(macKey, id), nonce);
  const sealed = Buffer.concat([
    nonce,
    cipher.update(JSON.stringify(value), "utf8"),
    cipher.final(),
    cipher.getAuthTag(),
  ]);
  sql.run(
    "INSERT OR REPLACE INTO account_vault VALUES (?, ?, ?, ?)",
    id,
    macKeyNames[0] ?? "",
    expiresAt,
    sealed.toString("base64"),
  );
}

/** Null if there is none, it has expired, or its key is gone. */
export function getSealed<Value>({ sql, keyring, clock }: Host, id: string): Value | null {
  const [row] = sql.all<{ key_name: string; sealed: string }>(
    "SELECT key_name, sealed FROM account_vault WHERE id = ? AND expires_at > ?",
    id,
    clock.now(),
  );
  const { macKeys, macKeyNames } = keyring();
  const macKey = row && macKeys[macKeyNames.indexOf(row.key_name)];
  if (!row || !macKey) return null;
  const sealed = Buffer.from(row.sealed, "base64");
  try {
    const decipher = createDecipheriv("aes-256-gcm", keyFor(macKey, id), sealed.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const plain = Buffer.concat([
      decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)),
      decipher.final(),
    ]);
    return JSON.parse(plain.toString());
  } catch {
    return null;
  }
}

export function deleteSealed({ sql }: Host, id: string): void {
  sql.run("DELETE FROM account_vault WHERE id = ?", id);
}

/** Of the rows whose ids start with the prefix, keeps those that expire last. */
export function trimSealed({ sql }: Host, prefix: string, keep: number): void {
  sql.run(
    `DELETE FROM account_vault WHERE id IN (
      SELECT id FROM account_vault WHERE id >= ?1 AND id < ?1 || '~' ORDER BY expires_at DESC LIMIT -1 OFFSET ?2)`,
    prefix,
    keep,
  );
}

export function hasSealed({ sql }: Host, id: string): boolean {
  return sql.all("SELECT 1 FROM account_vault WHERE id = ?", id).length > 0;
}

/** Deletes what has expired, and moves the rest to the newest key, so that an older one can be retired. */
export function tendVault(host: Host): { hasChanged: boolean; nextAt: number | null } {
  const { sql, clock, keyring } = host;
  const expired = sql.all("DELETE FROM account_vault WHERE expires_at <= ? RETURNING 1", clock.now());
  const older = sql.all<{ id: string; expires_at: number }>(
    "SELECT id, expires_at FROM account_vault WHERE key_name < ?1 OR key_name > ?1 LIMIT ?2",
    keyring().macKeyNames[0] ?? "",
    RESEAL_AT_ONCE,
  );
  for (const { id, expires_at } of older) {
    const value = getSealed(host, id);
    if (value === null) deleteSealed(host, id);
    else putSealed(host, id, value, expires_at);
  }
  const [next] = sql.all<{ at: number | null }>("SELECT min(expires_at) AS at FROM account_vault");
  return {
    hasChanged: expired.length + older.length > 0,
    nextAt: older.length === RESEAL_AT_ONCE ? clock.now() : (next?.at ?? null),
  };
}
