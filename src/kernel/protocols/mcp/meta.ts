import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../model/json/value.ts";
import { CAPABILITIES_KEY, CLIENT_KEY, VERSION_KEY } from "../../model/mcp.ts";
import { matchesAny } from "../../model/policy/pattern.ts";

/** What the protocol itself puts there. No approver sees `_meta`, so any other key could change a call unseen. */
const PROTOCOL_KEYS = [
  "progressToken",
  "traceparent",
  "tracestate",
  "baggage",
  VERSION_KEY,
  CAPABILITIES_KEY,
  CLIENT_KEY,
  "io.modelcontextprotocol/logLevel",
];

/** The `tasks/*` methods are refused, so neither side may be told that the other has them. */
export function withoutTasks(capabilities: JsonObject): JsonObject {
  const kept = keepMembers(capabilities, (key) => key !== "tasks");
  const { extensions } = kept;
  if (!isJsonObject(extensions)) return kept;
  return { ...kept, extensions: keepMembers(extensions, (key) => key !== "io.modelcontextprotocol/tasks") };
}

/** `listed` holds the patterns of the further keys that the policy passes. */
export function strippedMeta(meta: Json | undefined, listed: string[]): JsonObject | undefined {
  if (!isJsonObject(meta)) return undefined;
  const kept = keepMembers(meta, (key) => PROTOCOL_KEYS.includes(key) || matchesAny(listed, key));
  const capabilities = kept[CAPABILITIES_KEY];
  return isJsonObject(capabilities) ? { ...kept, [CAPABILITIES_KEY]: withoutTasks(capabilities) } : kept;
}
