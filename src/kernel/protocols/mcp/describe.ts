import {
  type ActionParameters,
  type Description,
  MAX_TARGET_LENGTH,
  type UpstreamRequest,
} from "../../model/action/action.ts";
import { describeSubject } from "../../model/action/subject.ts";
import { hashJson } from "../../model/hash.ts";
import { isJsonObject, type JsonObject } from "../../model/json/value.ts";
import { nameOf, READ_METHODS } from "../../model/mcp.ts";
import { type Operation, undeclaredOperation } from "../../model/policy/operation.ts";
import type { Policy } from "../../model/policy/policy.ts";
import { defaultTypeOf } from "../../model/policy/schema/mcp.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { quoted, visible } from "../../model/text.ts";
import { readMessage, strayMember } from "./message.ts";
import { isJudged } from "./methods.ts";
import { parseMessage } from "./replies.ts";

const MAX_TOOL_NAME = 128;

export function operationOf({ name, operations, settings }: Upstream, key: string): Operation {
  return (
    operations.get(key) ?? undeclaredOperation(`${name}.${key}`, settings.sensitivity, defaultTypeOf(key))
  );
}

/** Whether it can stand for the tool in rules, kills and receipts, and be mistaken for nothing else. */
export function isToolName(name: string): boolean {
  const isPlain = name !== "" && name === visible(name).trim() && !name.includes("*");
  return isPlain && name.length <= MAX_TOOL_NAME && !READ_METHODS.includes(name);
}

/** Servers resolve these, which would take a read out of the prefix that a rule allows. */
function hasDotSegment(uri: string): boolean {
  const decoded = uri.replace(/%(?:25)?(2e|2f|5c)/gi, (_, hex) => decodeURIComponent(`%${hex}`));
  return /(^|[/\\:])\.\.? *([/\\?#]|$)/.test(decoded);
}

function nameFault(method: string, name: string): Refusal | null {
  if (method === "tools/call")
    return isToolName(name) ? null : refuse("bad_request", `${quoted(name)} cannot be a tool's name here.`);
  if (name.length > MAX_TARGET_LENGTH)
    return refuse("too_large", `The name or URI is longer than ${MAX_TARGET_LENGTH} characters.`);
  if (name !== visible(name).trim())
    return refuse("ambiguous_request", `${quoted(name)} has an invisible character, or a space at one end.`);
  return method === "resources/read" && hasDotSegment(name)
    ? refuse("ambiguous_request", 'The URI has a "." or ".." segment, which servers read in different ways.')
    : null;
}

function parametersOf(method: string, name: string, given: JsonObject): ActionParameters {
  if (method === "resources/read") return { path: {}, query: {}, body: { uri: name } };
  return { path: method === "prompts/get" ? { name } : {}, query: {}, body: given };
}

function callDigest(upstream: string, method: string, params: JsonObject): string {
  return hashJson({
    upstream,
    method,
    name: nameOf(method, params) ?? null,
    arguments: params.arguments ?? {},
  });
}

export function mcpDigest({ upstream, body }: UpstreamRequest): string {
  const { method, params } = parseMessage(new TextDecoder().decode(body)) ?? {};
  return callDigest(upstream, String(method), isJsonObject(params) ? params : {});
}

export function describeMcp(
  policy: Policy,
  upstream: Upstream,
  request: UpstreamRequest,
): Description | Refusal {
  const message = readMessage(request.body);
  if (isRefusal(message)) return message;
  if (message.method === undefined || !isJudged(message.method))
    return refuse("bad_request", "Only tools/call, resources/read and prompts/get can be actions.");
  const { method, params = {} } = message;
  const stray = strayMember(params, [
    "_meta",
    ...(method === "resources/read" ? ["uri"] : ["name", "arguments"]),
  ]);
  if (stray !== undefined)
    return refuse("bad_request", `The gateway does not forward the parameter ${quoted(stray)} of ${method}.`);
  const name = nameOf(method, params);
  if (typeof name !== "string") return refuse("bad_request", `${method} does not say what it is for.`);
  const given = params.arguments ?? {};
  if (!isJsonObject(given)) return refuse("bad_request", "The arguments must be an object.");
  const fault = nameFault(method, name);
  if (fault) return fault;

  // Before the subject is described, which gives declared fields their types.
  const digest = callDigest(upstream.name, method, params);
  const isTool = method === "tools/call";
  const operation = operationOf(upstream, isTool ? name : method);
  const parameters = parametersOf(method, name, given);
  const subject = describeSubject(policy, operation, {
    ...parameters,
    method,
    headers: {},
    unreadable: null,
  });
  if (isRefusal(subject)) return subject;
  const target = isTool || operation.target ? subject.target : name;
  const { networkScope } = upstream;
  return { subjects: [{ ...subject, target }], parameters, filesystemScope: [], networkScope, digest };
}
