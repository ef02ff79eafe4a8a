import { getMember, isJsonObject, type Json, type JsonObject, keepMembers } from "../../json/value.ts";
import { ADAPTER_PRESETS, PRESETS } from "./index.ts";
import type { Preset } from "./preset.ts";

function named(presets: Record<string, Preset>, name: Json | undefined): Preset | undefined {
  return typeof name === "string" && Object.hasOwn(presets, name) ? presets[name] : undefined;
}

/** Maps merge, lists add up, and anything else is replaced. */
function overlay(base: Json | undefined, own: Json): Json {
  if (Array.isArray(base) && Array.isArray(own)) return [...own, ...base];
  if (!isJsonObject(base) || !isJsonObject(own)) return own;
  const merged = Object.entries(own).map(([key, value]) => [key, overlay(getMember(base, key), value)]);
  return { ...base, ...Object.fromEntries(merged) };
}

/** Equal for two patterns that differ only in their parameters' names. */
function routeOf(operation: Json): string | null {
  if (!isJsonObject(operation) || typeof operation.match !== "string") return null;
  const [method = "", path = ""] = operation.match.trim().split(/\s+/);
  return `${method.toUpperCase()} ${path.replace(/\{[\w-]+/g, "{")}`;
}

/** The preset's operations, without those whose route the policy has declared under another name. */
function keptOperations({ operations = {} }: Preset, own: Json | undefined): JsonObject {
  if (!isJsonObject(own)) return operations;
  const taken = new Set(
    Object.entries(own).map(([name, one]) =>
      Object.hasOwn(operations, name) || (isJsonObject(one) && one.only) ? null : routeOf(one),
    ),
  );
  return Object.fromEntries(
    Object.entries(operations).filter(
      ([name, one]) => Object.hasOwn(own, name) || !taken.has(routeOf(one) ?? ""),
    ),
  );
}

/** What the policy says of an operation holds for those that were split off it, except where they differ from it. */
function withInherited(operations: JsonObject, own: Json | undefined): JsonObject {
  const entries = Object.entries(operations).flatMap(([name, one]): [string, Json][] => {
    if (!isJsonObject(own) || !isJsonObject(one) || !isJsonObject(one.formerly)) return [[name, one]];
    const parent = one.formerly.name;
    if (typeof parent !== "string") return [[name, one]];
    // The policy had an operation of this name before the preset did.
    if (routeOf(getMember(own, name) ?? null)) return [];
    const [before, changes] = [getMember(operations, parent), getMember(own, parent)];
    if (!isJsonObject(before) || !isJsonObject(changes)) return [[name, one]];
    const isShared = (key: string): boolean =>
      key !== "tool" && getMember(one, key) === getMember(before, key);
    const formerly = { ...one.formerly, ...(changes.type !== undefined && { type: changes.type }) };
    return [[name, overlay({ ...one, formerly }, keepMembers(changes, isShared))]];
  });
  return Object.fromEntries(entries);
}

/** A policy that moves `url` moves the other hosts with it, or its credential would still go to the vendor. */
function hostsAt({ hosts = {}, url }: Preset, own: Json | undefined): JsonObject {
  const origin = typeof own === "string" ? URL.parse(own)?.origin : undefined;
  if (!origin || origin === new URL(url).origin) return hosts;
  return Object.fromEntries(Object.entries(hosts).map(([name, host]) => [name, { ...host, url: origin }]));
}

/** Lays an upstream's own keys over its preset or adapter. What is malformed is left for the schema to name. */
export function withPreset(own: unknown): unknown {
  if (!isJsonObject(own) || own.protocol === "mcp") return own;
  const preset = named(PRESETS, own.preset) ?? named(ADAPTER_PRESETS, own.adapter);
  if (!preset) return own;
  const { credential, look_ups = {}, ...rest } = preset;
  const operations = withInherited(keptOperations(preset, own.operations), own.operations);
  const lookUps = own.look_ups === true ? keepMembers(look_ups, (name) => name in operations) : {};
  const givesOnlySecret = isJsonObject(own.credential) && own.credential.type === undefined;
  // With credentials by agent, a shared one exists only if the policy names it.
  const usesDefault =
    own.credential === undefined && own.credentials === undefined && own.agent_credentials === undefined;
  const base = {
    ...rest,
    ...(credential && (givesOnlySecret || usesDefault) && { credential }),
    hosts: hostsAt(preset, own.url),
    operations: overlay(operations, lookUps),
  };
  return overlay(base, own);
}
