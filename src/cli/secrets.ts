import { randomBytes } from "node:crypto";
import { hashApiKey, mintApiKey } from "../core/token/api-key.ts";
import { generateSigningKey } from "../core/token/signing.ts";

export const FIRST_ADMIN = "admin";

export function generateSecrets(): { SIGNING_KEY: string; MAC_KEY: string } {
  return {
    SIGNING_KEY: JSON.stringify(generateSigningKey()),
    MAC_KEY: randomBytes(32).toString("base64url"),
  };
}

/** A key for an admin, and the secret that makes the gateway honour it. */
export function mintAdminKey(
  macKey: string,
  principal = FIRST_ADMIN,
): { key: string; ADMIN_KEY_HASH: string } {
  const key = mintApiKey(macKey, { principal, epoch: 0 });
  return { key, ADMIN_KEY_HASH: `${principal} ${hashApiKey(key)}` };
}
