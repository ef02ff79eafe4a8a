import { hash } from "node:crypto";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";

/** Model APIs take a tool's name in letters, digits, _ and -, and the strictest of them up to this length. */
const MAX_NAME = 64;
/** Leaves room for a separator, four characters and a hash. */
const MAX_PREFIX = 48;
const SEPARATOR = "__";
const HASHED = /__[0-9a-f]{8}$/;

const shortHash = (text: string): string => hash("sha256", text, "hex").slice(0, 8);
const plainForm = (name: string): string => name.replace(/[^\w-]/gu, "_");

/** It ends at the first separator, so no server can give a tool a name that belongs to another upstream. */
function prefixOf({ name }: Upstream): string {
  const fits = name.length <= MAX_PREFIX && !/__|_$/.test(name);
  return (fits ? name : `${name.replace(/_+/g, "_").slice(0, 24)}-${shortHash(name)}`) + SEPARATOR;
}

function hashedName(upstream: Upstream, name: string): string {
  const suffix = SEPARATOR + shortHash(name);
  return (prefixOf(upstream) + plainForm(name)).slice(0, MAX_NAME - suffix.length) + suffix;
}

/** Depends on no other tool, so that a name keeps its meaning whatever the server adds. */
export function hubName(upstream: Upstream, name: string): string {
  const whole = prefixOf(upstream) + name;
  const fits = name === plainForm(name) && whole.length <= MAX_NAME && !HASHED.test(whole);
  return fits ? whole : hashedName(upstream, name);
}

/** The policy names every HTTP operation, so `refunds.create` can be `refunds_create` where no other would be. */
export function operationsByHubName(upstream: Upstream, keys: string[]): Map<string, string> {
  const alike = Map.groupBy(keys, plainForm);
  return new Map(
    keys.map((key) => {
      const plain = prefixOf(upstream) + plainForm(key);
      const isFree =
        alike.get(plainForm(key))?.length === 1 && plain.length <= MAX_NAME && !HASHED.test(plain);
      return [isFree ? plain : hubName(upstream, key), key];
    }),
  );
}

export function upstreamOfTool({ upstreams }: Policy, name: string): Upstream | undefined {
  return [...upstreams.values()].find((upstream) => name.startsWith(prefixOf(upstream)));
}

/** The server's own name for a tool, or null if only a listing can tell. */
export function evidentName(upstream: Upstream, name: string): string | null {
  const own = name.slice(prefixOf(upstream).length);
  return [own, ...upstream.operations.keys()].find((one) => hubName(upstream, one) === name) ?? null;
}

/** Stands for the tools of a server that cannot be listed until a person has connected their account. */
export function connectToolName(upstream: Upstream): string {
  return hashedName(upstream, "connect account");
}
