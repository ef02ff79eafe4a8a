import { Buffer } from "node:buffer";
import type { Credential } from "../core/policy/schema/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import type { Env } from "../state/env.ts";

export interface Injection {
  headers: Record<string, string>;
  secrets: string[];
}

function readSecret(env: Env, name: string): string | Refusal {
  const value: unknown = Reflect.get(env, name);
  const secret = typeof value === "string" ? value.trim() : "";
  if (secret === "") return refuse("unavailable", `The gateway's secret ${name} is not set.`);
  return /\p{Cc}/u.test(secret)
    ? refuse("unavailable", `The gateway's secret ${name} has a line break in it.`)
    : secret;
}

export function injectionFor(env: Env, credential: Credential | undefined): Injection | Refusal {
  if (!credential) return { headers: {}, secrets: [] };
  const secret = readSecret(env, credential.secret);
  if (isRefusal(secret)) return secret;
  switch (credential.type) {
    case "bearer":
      return { headers: { authorization: `Bearer ${secret}` }, secrets: [secret] };
    case "header":
      return { headers: { [credential.name]: credential.prefix + secret }, secrets: [secret] };
    case "basic": {
      const pair = credential.username === undefined ? secret : `${credential.username}:${secret}`;
      const encoded = Buffer.from(pair.includes(":") ? pair : `${pair}:`).toString("base64");
      return { headers: { authorization: `Basic ${encoded}` }, secrets: [secret, encoded] };
    }
  }
}
