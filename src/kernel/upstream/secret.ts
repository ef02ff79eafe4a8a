import { type Refusal, refuse } from "../model/refusal.ts";
import type { Env } from "../runtime/env.ts";

/** A secret that the policy names. A refusal holds its name, and never its value. */
export function readSecret(env: Env, name: string): string | Refusal {
  const value: unknown = Reflect.get(env, name);
  const secret = typeof value === "string" ? value.trim() : "";
  if (secret === "") return refuse("unavailable", `The gateway's secret ${name} is not set.`);
  return /\p{Cc}/u.test(secret)
    ? refuse("unavailable", `The gateway's secret ${name} has a line break in it.`)
    : secret;
}
