import { randomBytes } from "node:crypto";
import { timestamp } from "../../kernel/model/time.ts";
import { hashApiKey, mintApiKey } from "../../kernel/model/token/api-key.ts";
import { type DatedJwk, generateSigningKey } from "../../kernel/model/token/signing.ts";
import { Failure } from "./failure.ts";

export const FIRST_ADMIN = "admin";

/** What a Worker's secret can hold. */
const MAX_SECRET_LENGTH = 5000;

function newSigningKey(now: string): string {
  return JSON.stringify({ ...generateSigningKey(), active_from: now });
}

function newMacKey(): string {
  return randomBytes(32).toString("base64url");
}

export function generateSecrets(): { SIGNING_KEY: string; MAC_KEY: string } {
  return { SIGNING_KEY: newSigningKey(timestamp(Date.now())), MAC_KEY: newMacKey() };
}

/** A new signing key, and all the gateway's keys so far as retired ones. */
export function nextSigningSecrets(keys: Pick<DatedJwk, "x" | "active_from" | "retired_at">[]): {
  SIGNING_KEY: string;
  RETIRED_KEYS: string;
} {
  const now = timestamp(Date.now());
  const RETIRED_KEYS = JSON.stringify(
    keys.map(({ x, active_from, retired_at = now }) => ({ x, active_from, retired_at })),
  );
  if (RETIRED_KEYS.length > MAX_SECRET_LENGTH) {
    throw new Failure(
      `RETIRED_KEYS cannot hold ${keys.length} keys. Save the JWKS for auditors, and remove the oldest.`,
    );
  }
  return { SIGNING_KEY: newSigningKey(now), RETIRED_KEYS };
}

/** Named for the time, so that it sorts after every earlier one. */
export function nextMacSecret(): { name: string; value: string } {
  return { name: `MAC_KEY_${timestamp(Date.now()).replace(/\D/g, "")}`, value: newMacKey() };
}

/** A key for an admin, and the secret that makes the gateway honour it. */
export function mintAdminKey(
  macKey: string,
  principal = FIRST_ADMIN,
): { key: string; ADMIN_KEY_HASH: string } {
  const key = mintApiKey(macKey, { principal, epoch: 0 });
  return { key, ADMIN_KEY_HASH: `${principal} ${hashApiKey(key)}` };
}
