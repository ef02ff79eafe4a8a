import { Buffer } from "node:buffer";
import { hkdfSync } from "node:crypto";
import { CompactEncrypt, compactDecrypt } from "jose";
import type { Schema, Sql } from "../../runtime/sql.ts";
import type { OAuthGrant, Tokens } from "./exchange.ts";

export const vaultSchema: Schema = {
  name: "oauth_tokens",
  steps: ["CREATE TABLE oauth_tokens (id TEXT PRIMARY KEY, sealed TEXT NOT NULL) WITHOUT ROWID"],
};

/** Where one credential's tokens are kept. */
export interface Slot {
  id: string;
  key: Uint8Array;
}

/**
 * Both come from the secret that the tokens were first got with. So a copy of the storage opens
 * nothing, and setting a new secret starts afresh.
 */
export function slotOf({ credential, clientSecret, refreshToken }: OAuthGrant): Slot {
  const reach = credential.type === "oauth_client_credentials" ? [credential.scope, credential.audience] : [];
  const salt = JSON.stringify([credential.token_url, credential.client_id, ...reach]);
  const bytes = Buffer.from(
    hkdfSync("sha256", refreshToken ?? clientSecret ?? "", salt, "countersign oauth", 64),
  );
  return { id: bytes.toString("hex", 0, 32), key: bytes.subarray(32) };
}

export async function loadTokens(sql: Sql, { id, key }: Slot): Promise<Tokens | null> {
  const [row] = sql.all<{ sealed: string }>("SELECT sealed FROM oauth_tokens WHERE id = ?", id);
  return row ? JSON.parse(Buffer.from((await compactDecrypt(row.sealed, key)).plaintext).toString()) : null;
}

export async function saveTokens(sql: Sql, { id, key }: Slot, tokens: Tokens): Promise<void> {
  const sealed = await new CompactEncrypt(Buffer.from(JSON.stringify(tokens)))
    .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
    .encrypt(key);
  sql.run("INSERT OR REPLACE INTO oauth_tokens VALUES (?, ?)", id, sealed);
}
