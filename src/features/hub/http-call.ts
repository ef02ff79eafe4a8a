import type { Call } from "../../kernel/call.ts";
import { namedAction, readMarks } from "../../kernel/call.ts";
import type { CallerContext } from "../../kernel/context.ts";
import type { UpstreamRequest } from "../../kernel/model/action/action.ts";
import { encodeForm } from "../../kernel/model/action/encode-form.ts";
import { numberText } from "../../kernel/model/json/number.ts";
import {
  getMember,
  isJsonObject,
  type Json,
  type JsonObject,
  keepMembers,
} from "../../kernel/model/json/value.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { presentedKeyLeak } from "../../kernel/protocols/http/agent-credentials.ts";
import { describeHttp } from "../../kernel/protocols/http/describe.ts";
import { dialectOf } from "../../kernel/protocols/http/dialect.ts";
import { httpRequestFor } from "../../kernel/protocols/http/operation-request.ts";
import { strayMember } from "../../kernel/protocols/mcp/message.ts";
import { takesTasks } from "../../kernel/protocols/mcp/meta.ts";
import { taskMaker } from "../../kernel/protocols/mcp/task-id.ts";
import { metered } from "../../kernel/work-share.ts";
import type { HubMessage, RoutedCall } from "./call.ts";
import { hubAnswer, hubRequestKey } from "./client.ts";
import { httpResult } from "./http-result.ts";
import type { HttpTool } from "./http-tools.ts";
import { headersFor } from "./links.ts";

/** As the tool says, else where the policy reads it, else where the method suggests. */
function placesOf(
  policy: Policy,
  { operation, route, pathNames, described }: HttpTool,
  name: string,
): string[] {
  const places = ["GET", "HEAD"].includes(route.method) ? (["query"] as const) : (["body", "query"] as const);
  const said = places.filter((place) => described[place].includes(name));
  if (said.length > 0 || pathNames.includes(name)) return said;
  const read = places.filter((place) =>
    policy.readsOf(operation).some(([variable, key]) => variable === place && key === name),
  );
  return read.length === 1 ? read : [["POST", "PUT", "PATCH"].includes(route.method) ? "body" : "query"];
}

/** Most services take a list in a query as a repeated name. Stripe numbers its items. */
function queryText(upstream: Upstream, values: JsonObject): string {
  const repeats = (value: Json): value is Json[] =>
    dialectOf(upstream) !== "stripe" &&
    Array.isArray(value) &&
    !value.some((one) => isJsonObject(one) || Array.isArray(one));
  return Object.entries(values)
    .flatMap(([name, value]) =>
      (value === null ? [] : repeats(value) ? value : [value]).map((one) => encodeForm({ [name]: one })),
    )
    .filter(Boolean)
    .join("&");
}

function pathValues(
  { name, pathNames }: HttpTool,
  given: JsonObject,
): { values: Record<string, string> } | Refusal {
  const values: [string, string][] = [];
  for (const key of pathNames) {
    const value = getMember(given, key);
    const text = typeof value === "number" || JSON.isRawJSON(value) ? numberText(value) : value;
    if (typeof text !== "string" || text === "")
      return refuse("bad_request", `${name} requires "${key}", as text or a number.`);
    values.push([key, text]);
  }
  return { values: Object.fromEntries(values) };
}

function requestOf(
  context: CallerContext,
  upstream: Upstream,
  tool: HttpTool,
  given: JsonObject,
  headers: Record<string, string>,
): UpstreamRequest | Refusal {
  const { policy } = context.snapshot;
  const { route, document, operation } = tool;
  const path = pathValues(tool, given);
  if (isRefusal(path)) return path;
  const placed = (place: string): JsonObject =>
    keepMembers(given, (name) => placesOf(policy, tool, name).includes(place));
  const request = httpRequestFor(
    upstream,
    { route, encoding: document.encoding },
    {
      method: route.method,
      path: path.values,
      query: queryText(upstream, placed("query")),
      body: placed("body"),
      headers,
    },
  );
  if (isRefusal(request)) return request;
  // What cannot be described is refused by the pipeline, with the request in its receipt.
  const description = metered(context, () => describeHttp(policy, upstream, request));
  const readAs = isRefusal(description) ? operation.name : description.subjects[0].operation;
  return readAs === operation.name
    ? request
    : refuse(
        "bad_request",
        `These arguments make the request ${readAs}, and ${tool.name} only calls ${operation.name}.`,
      );
}

/** Keeps nothing of the arguments, which a call that is held lets go of. */
function deliveryOf(
  { context, client, message: { id } }: HubMessage,
  upstream: Upstream,
  type: string,
): RoutedCall["deliver"] {
  return async (reply) => ({
    reply: hubAnswer(client, id, await httpResult(context, upstream, type, reply)),
  });
}

/** The request that an HTTP client would have sent to `/proxy` for the same call. */
export function routeHttpCall(asked: HubMessage, upstream: Upstream, tool: HttpTool): RoutedCall | Refusal {
  const { context, client, rpc } = asked;
  const { id, params = {} } = asked.message;
  const stray = strayMember(params, ["name", "arguments", "_meta", "task"]);
  if (stray !== undefined)
    return refuse("bad_request", `${tool.name} has no use for the parameter ${quoted(stray)}.`);
  const given = params.arguments ?? {};
  if (!isJsonObject(given)) return refuse("bad_request", "The arguments must be an object.");
  const marks = readMarks(client.headers);
  if (isRefusal(marks)) return marks;
  const headers = {
    "user-agent": "countersign",
    ...headersFor(upstream, client),
    accept: "application/json, */*;q=0.5",
    "accept-encoding": "identity",
  };
  const request = requestOf(context, upstream, tool, given, headers);
  if (isRefusal(request)) return request;
  const leak = presentedKeyLeak(request, client.headers);
  if (leak) return leak;
  // A task's result is its call's stored reply.
  const getsTask = client.stateless && takesTasks(params._meta) && upstream.settings.keep_replies !== false;
  if (getsTask) rpc.task = taskMaker(context, upstream);
  const call: Call = {
    ...marks,
    ...(getsTask && { run: "on_approval" }),
    request,
    actionId: namedAction(marks, client.headers),
    mcp: {
      id,
      meta: undefined,
      requestKey: hubRequestKey(client, id),
      asked: null,
      inputResponses: undefined,
    },
  };
  return { call, deliver: deliveryOf(asked, upstream, tool.operation.type) };
}
