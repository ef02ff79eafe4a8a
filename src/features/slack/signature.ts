import { createHmac, timingSafeEqual } from "node:crypto";
import { MINUTE, SECOND } from "../../kernel/model/time.ts";

const TOLERANCE = 5 * MINUTE;

export interface Signature {
  /** In seconds, exactly as it was signed. */
  timestamp: string;
  hex: string;
}

/** Null unless the headers are well formed and recent. It needs neither the body nor any state. */
export function freshSignature(headers: Headers, now: number): Signature | null {
  const timestamp = headers.get("x-slack-request-timestamp") ?? "";
  const [, hex] = /^v0=([0-9a-f]{64})$/.exec(headers.get("x-slack-signature") ?? "") ?? [];
  const isFresh = /^\d{1,12}$/.test(timestamp) && Math.abs(now - Number(timestamp) * SECOND) <= TOLERANCE;
  return hex && isFresh ? { timestamp, hex } : null;
}

export function isSignedWith(secret: string, { timestamp, hex }: Signature, body: Uint8Array): boolean {
  const expected = createHmac("sha256", secret).update(`v0:${timestamp}:`).update(body).digest();
  return timingSafeEqual(expected, Buffer.from(hex, "hex"));
}
