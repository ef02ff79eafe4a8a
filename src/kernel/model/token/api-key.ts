import { Buffer } from "node:buffer";
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { hashBytes } from "../hash.ts";

export const API_KEY_PREFIX = "cs_";

// Only characters that every SDK passes through unchanged: no dots, colons or padding.
const API_KEY = /^(cs_([0-9a-f]{2,256})_(\d{1,15})_[0-9a-f]{32})_([0-9a-f]{32})$/;

export interface KeyClaims {
  principal: string;
  epoch: number;
}

/**
 * `MAC_KEY`, then `MAC_KEY_<digits>` for each later one, so that the last in order is the newest.
 * A deployed secret cannot be read back, so a rotation adds one and moves none.
 */
export function isMacKeyName(name: string): boolean {
  return /^MAC_KEY(_\d{17})?$/.test(name);
}

function mac(secret: string, text: string): string {
  return createHmac("sha256", secret).update(text).digest("hex").slice(0, 32);
}

/** The MAC lets a Worker turn away a made-up key without asking anyone. */
export function mintApiKey(secret: string, { principal, epoch }: KeyClaims): string {
  const text = `${API_KEY_PREFIX}${Buffer.from(principal).toString("hex")}_${epoch}_${randomBytes(16).toString("hex")}`;
  return `${text}_${mac(secret, text)}`;
}

export function openApiKey(secrets: string[], key: string): KeyClaims | null {
  const [, text, principal = "", epoch, presented = ""] = API_KEY.exec(key) ?? [];
  if (text === undefined || !isAuthentic(secrets, text, presented)) return null;
  return { principal: Buffer.from(principal, "hex").toString(), epoch: Number(epoch) };
}

function isAuthentic(secrets: string[], text: string, presented: string): boolean {
  return secrets.some((secret) => timingSafeEqual(Buffer.from(mac(secret, text)), Buffer.from(presented)));
}

export function hashApiKey(key: string): string {
  return hashBytes(key);
}

export function keyIdOf(keyHash: string): string {
  return `key_${keyHash.slice(-16)}`;
}

const SESSION_KEY =
  /^(cs_s_([0-9a-f]{2,256})_(\d{1,15})_(key_[0-9a-f]{16})_(ses_\d+_[0-9a-z]+))_([0-9a-f]{32})$/;

/** A session's key acts as its agent, for as long as the key that made it lasts. */
export interface SessionClaims extends KeyClaims {
  keyId: string;
  session: string;
}

export function mintSessionKey(secret: string, { principal, epoch, keyId, session }: SessionClaims): string {
  const text = `${API_KEY_PREFIX}s_${Buffer.from(principal).toString("hex")}_${epoch}_${keyId}_${session}`;
  return `${text}_${mac(secret, text)}`;
}

export function openSessionKey(secrets: string[], key: string): SessionClaims | null {
  const [, text, principal = "", epoch, keyId = "", session = "", presented = ""] =
    SESSION_KEY.exec(key) ?? [];
  if (text === undefined || !isAuthentic(secrets, text, presented)) return null;
  return { principal: Buffer.from(principal, "hex").toString(), epoch: Number(epoch), keyId, session };
}
