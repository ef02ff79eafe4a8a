import type { UpstreamRequest } from "../../model/action/action.ts";
import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../model/json/value.ts";
import { isStateless, POST_HEADERS, VERSION_HEADER } from "../../model/mcp.ts";
import type { McpUpstreamDocument } from "../../model/policy/schema/mcp.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { sortHeaders } from "../http/headers.ts";
import { type SentRequest, withoutFixedQuery } from "../http/request.ts";
import { protocolFault } from "./faults.ts";
import { type ClientRequest, type McpMessage, readMessage, writeMessage } from "./message.ts";
import { strippedMeta, withoutTasks } from "./meta.ts";
import { isJudged, methodFault } from "./methods.ts";
import { mirrorFault } from "./mirrors.ts";

export type McpUpstream = Upstream & { settings: McpUpstreamDocument };

export function isMcp(upstream: Upstream): upstream is McpUpstream {
  return upstream.settings.protocol === "mcp";
}

export function asMcp(upstream: Upstream): McpUpstream {
  if (!isMcp(upstream)) throw new Error("The upstream does not speak MCP.");
  return upstream;
}

/** What a call carries when it answers `input_required`. It is no part of the action, and is never stored. */
export interface Round {
  requestState?: Json;
  inputResponses?: Json;
}

export interface McpRequest {
  request: UpstreamRequest;
  /** Null for a GET or a DELETE. */
  message: McpMessage | null;
  round: Round;
}

/** Some hosts insist that an endpoint ends in `/mcp`. */
const ENDPOINTS = ["", "/", "/mcp", "/mcp/"];
const PROTOCOL_HEADER = /^(mcp-(session-id|protocol-version|method|name|param-.+)|last-event-id)$/;

/** A request to the endpoint, whose final slash counts: many servers redirect or refuse without it. */
export function endpointRequest(
  { name, settings }: Upstream,
  method: string,
  headers: Record<string, string>,
  body: Uint8Array,
): UpstreamRequest {
  // Replies are read on their way through, so they may not be compressed.
  const passed = { ...headers, "accept-encoding": "identity" };
  const path = settings.url.replace(/\?.*/s, "").endsWith("/") ? "/" : "";
  return { upstream: name, method, path, query: "", bound: {}, passed, body };
}

function forwardedHeaders(upstream: Upstream, sent: Headers): Record<string, string> | Refusal {
  const all = [...sent];
  const sorted = sortHeaders(upstream, new Headers(all.filter(([name]) => !PROTOCOL_HEADER.test(name))));
  if (isRefusal(sorted)) return protocolFault("invalidRequest", sorted.detail, { code: sorted.refused });
  // A host's own version headers say nothing about the call, and are left out.
  const unbindable = Object.keys(sorted.bound).find(
    (name) => !/^content-type$|^anthropic-beta$|version$/.test(name),
  );
  if (unbindable)
    return protocolFault("invalidRequest", `MCP has no use for the header ${quoted(unbindable)}.`);
  return { ...sorted.passed, ...Object.fromEntries(all.filter(([name]) => PROTOCOL_HEADER.test(name))) };
}

function cleanParams(
  { settings }: McpUpstream,
  method: string,
  params: JsonObject,
  stateless: boolean,
): JsonObject {
  // A stateless server decides by itself whether to make a task, and must ignore the older hint.
  const apart = isJudged(method)
    ? ["_meta", "requestState", "inputResponses", ...(stateless ? ["task"] : [])]
    : ["_meta"];
  const clean = keepMembers(params, (key) => !apart.includes(key));
  const _meta = strippedMeta(params._meta, settings.meta);
  if (_meta) clean._meta = _meta;
  if (method === "initialize" && isJsonObject(params.capabilities))
    clean.capabilities = withoutTasks(params.capabilities);
  return clean;
}

function readPosted(upstream: McpUpstream, sent: SentRequest): Omit<McpRequest, "request"> | Refusal {
  const message = readMessage(sent.body);
  if (isRefusal(message)) return message;
  if (message.method === undefined) {
    const isLabelled = [...sent.headers.keys()].some((name) => /^mcp-(method|name|param-)/.test(name));
    return isLabelled
      ? protocolFault("headerMismatch", "An answer has no method or name for a header to repeat.")
      : { message, round: {} };
  }
  const stateless = isStateless(sent.headers.get(VERSION_HEADER));
  const fault = mirrorFault(message, sent.headers) ?? methodFault(message, stateless);
  if (fault) return fault;
  const { method, params } = message;
  return {
    message: { ...message, params: params && cleanParams(upstream, method, params, stateless) },
    round: { requestState: params?.requestState, inputResponses: params?.inputResponses },
  };
}

/** Puts a client's request into the one form that is judged, digested, stored and forwarded. */
export function readMcpRequest(upstream: McpUpstream, sent: SentRequest): McpRequest | Refusal {
  const method = sent.method.toUpperCase();
  if (!ENDPOINTS.includes(sent.path) || withoutFixedQuery(upstream, sent.query) !== "") {
    const detail = `The MCP endpoint is /proxy/${upstream.name}, with no further path and no query.`;
    return protocolFault("invalidRequest", detail, { status: 404 });
  }
  if (!["POST", "GET", "DELETE"].includes(method))
    return protocolFault("invalidRequest", "MCP uses POST, GET and DELETE.", { status: 405 });
  const headers = forwardedHeaders(upstream, sent.headers);
  if (isRefusal(headers)) return headers;
  const posted = method === "POST" ? readPosted(upstream, sent) : { message: null, round: {} };
  if (isRefusal(posted)) return posted;
  const request = posted.message
    ? endpointRequest(upstream, method, { ...POST_HEADERS, ...headers }, writeMessage(posted.message))
    : endpointRequest(upstream, method, headers, new Uint8Array());
  return { ...posted, request };
}

/** The request for an operation, named without its upstream, from parameters shaped like an action's. */
export function operationRequest(
  upstream: Upstream,
  key: string,
  { path = {}, body }: { path?: JsonObject; body: Json },
): UpstreamRequest {
  const call = (method: string, params: JsonObject): ClientRequest => ({ id: 1, method, params });
  let message = call("tools/call", { name: key, arguments: body });
  if (key === "resources/read") message = call(key, isJsonObject(body) ? body : {});
  if (key === "prompts/get") message = call(key, { name: path.name ?? null, arguments: body });
  return endpointRequest(upstream, "POST", POST_HEADERS, writeMessage(message));
}
