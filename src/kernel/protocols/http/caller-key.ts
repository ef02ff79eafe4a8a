import { Buffer } from "node:buffer";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { API_KEY_PREFIX } from "../../model/token/api-key.ts";

/** A workload's own token. */
const JWT_BEARER = /^bearer +(ey[\w-]+\.[\w-]+\.[\w-]+) *$/i;

function fromAuthorization(value: string): string[] {
  const [, scheme = "", credentials = ""] = /^(\w+) +(\S+)$/.exec(value.trim()) ?? [];
  if (/^(bearer|token)$/i.test(scheme)) return [credentials];
  return /^basic$/i.test(scheme) ? Buffer.from(credentials, "base64").toString().split(":") : [];
}

/** The caller's key, wherever its SDK put it. */
export function presentedKey(headers: Headers): string | Refusal {
  const offered = [
    ...(headers.get("authorization")?.split(",").flatMap(fromAuthorization) ?? []),
    ...(headers.get("x-api-key")?.split(",") ?? []),
  ];
  const [key, other] = new Set(
    offered.map((one) => one.trim()).filter((one) => one.startsWith(API_KEY_PREFIX)),
  );
  if (other) return refuse("unknown_caller", "The request carries two different Countersign keys. Send one.");
  return (
    key ??
    JWT_BEARER.exec(headers.get("authorization") ?? "")?.[1] ??
    refuse(
      "unknown_caller",
      `The request carries no Countersign key. Send "Authorization: Bearer ${API_KEY_PREFIX}…".`,
    )
  );
}
