import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../model/json/value.ts";
import { CAPABILITIES_KEY, CLIENT_KEY, TASKS_EXTENSION, VERSION_KEY } from "../../model/mcp.ts";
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

/** In a session the `tasks/*` methods are refused, so neither side may be told that the other has them. */
export function withoutTasks(capabilities: JsonObject): JsonObject {
  const kept = keepMembers(capabilities, (key) => key !== "tasks");
  const { extensions } = kept;
  if (!isJsonObject(extensions)) return kept;
  return { ...kept, extensions: keepMembers(extensions, (key) => key !== TASKS_EXTENSION) };
}

/** `listed` holds the patterns of the further keys that the policy passes. */
export function strippedMeta(meta: Json | undefined, listed: string[]): JsonObject | undefined {
  if (!isJsonObject(meta)) return undefined;
  return keepMembers(meta, (key) => PROTOCOL_KEYS.includes(key) || matchesAny(listed, key));
}

/** The gateway has tasks for waiting calls, whether or not the server has any. */
export function withTasks(capabilities: JsonObject): JsonObject {
  const extensions = isJsonObject(capabilities.extensions) ? capabilities.extensions : {};
  return {
    ...keepMembers(capabilities, (key) => key !== "tasks"),
    extensions: { [TASKS_EXTENSION]: {}, ...extensions },
  };
}

/** Whether a stateless request's `_meta` says that its client takes tasks. */
export function takesTasks(meta: Json | undefined): boolean {
  const capabilities = isJsonObject(meta) && meta[CAPABILITIES_KEY];
  return (
    isJsonObject(capabilities) &&
    isJsonObject(capabilities.extensions) &&
    TASKS_EXTENSION in capabilities.extensions
  );
}
