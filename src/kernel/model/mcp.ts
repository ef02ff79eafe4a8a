import { Buffer } from "node:buffer";
import type { ExactNumber, JsonObject } from "./json/value.ts";

/** The revisions that start with `initialize`, newest first. Any other is taken to be stateless. */
export const SESSION_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
export const STATELESS_REVISION = "2026-07-28";

export const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
export const CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";
export const CLIENT_KEY = "io.modelcontextprotocol/clientInfo";

export const SESSION_HEADER = "mcp-session-id";
export const VERSION_HEADER = "mcp-protocol-version";

/** The methods that are operations under their own names. Each tool is one under the tool's. */
export const READ_METHODS = ["resources/read", "prompts/get"];

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";
export const TASK_METHODS = ["tasks/get", "tasks/update", "tasks/cancel"];

/** The `iss` of a call's further rounds, whose `jti` is the receipt of the round before. No policy can name it. */
export const ROUND_ISSUER = "countersign:(mcp-round)";

/** What a POST must say for a server to answer it. */
export const POST_HEADERS = {
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
};

/** Each message is held whole, as bytes, text and values, and an isolate has 128 MB. */
export const MAX_REPLY_MESSAGE = 16 * 1024 * 1024;

export type RequestId = string | number | ExactNumber;

export function isStateless(revision: string | null | undefined): boolean {
  return typeof revision === "string" && !SESSION_REVISIONS.includes(revision);
}

/** The parameter that the `Mcp-Name` header mirrors. */
export function nameOf(method: string, params: JsonObject): unknown {
  if (method === "resources/read") return params.uri;
  if (TASK_METHODS.includes(method)) return params.taskId;
  return method === "tools/call" || method === "prompts/get" ? params.name : undefined;
}

const WRAPPED = /^=\?base64\?(.*)\?=$/s;

/** Text that a header cannot carry as it is travels in base64. */
export function encodeHeader(text: string): string {
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(text) && !WRAPPED.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** Null if it is not the one spelling of some text. */
export function decodeHeader(value: string): string | null {
  const encoded = WRAPPED.exec(value)?.[1];
  if (encoded === undefined) return value;
  const text = Buffer.from(encoded, "base64").toString();
  return Buffer.from(text).toString("base64") === encoded ? text : null;
}

/** These two send nothing of a call, so their refusals say nothing of it. */
export function asksOfTask(method: string | null | undefined): boolean {
  return method === "tasks/get" || method === "tasks/cancel";
}
