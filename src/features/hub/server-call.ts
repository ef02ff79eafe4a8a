import type { Call } from "../../kernel/call.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import { isJsonObject, type JsonObject, keepMembers } from "../../kernel/model/json/value.ts";
import {
  encodeHeader,
  nameOf,
  POST_HEADERS,
  type RequestId,
  SESSION_HEADER,
  VERSION_HEADER,
} from "../../kernel/model/mcp.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { decodeUtf8 } from "../../kernel/model/text.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { parcelOf, requestResult } from "../../kernel/protocols/mcp/client.ts";
import { operationOf } from "../../kernel/protocols/mcp/describe.ts";
import type { ClientRequest } from "../../kernel/protocols/mcp/message.ts";
import { endpointRequest, type McpUpstream } from "../../kernel/protocols/mcp/request.ts";
import { unsealSession } from "../../kernel/protocols/mcp/seal.ts";
import type { Asker } from "../../kernel/protocols/protocol.ts";
import { refuseCall } from "../../kernel/refusals.ts";
import { within } from "../../kernel/runtime/clock.ts";
import { type HubMessage, type RoutedCall, unknownTool } from "./call.ts";
import { hubAnswer, hubRequestKey } from "./client.ts";
import {
  connectionOn,
  hasLapsed,
  isStatelessLink,
  linkTo,
  readAsProxied,
  replaceLink,
  type ServerRoute,
  sendOn,
  transportOf,
} from "./links.ts";
import { mirrorHeaders } from "./mirrors.ts";
import { connectToolName, evidentName } from "./names.ts";
import { relayServerReply } from "./server-reply.ts";
import { fetchServerTools, keepListing, listingToKeep, lookUpTool } from "./server-tools.ts";
import type { ServerLink } from "./shard.ts";

const PING_WITHIN = 3 * SECOND;
const PROTOCOL_META = "io.modelcontextprotocol/";

/** Reads the client's message, in its own revision, as `/proxy/<upstream>` would with these parameters. */
export async function readForServer(
  asked: HubMessage,
  upstream: McpUpstream,
  params: JsonObject,
): Promise<Call | Response | Refusal> {
  const { context, client, message, rpc } = asked;
  const mirrors = [...client.headers].filter(
    ([name]) => name === VERSION_HEADER || name.startsWith("mcp-param-"),
  );
  const headers = {
    ...POST_HEADERS,
    ...Object.fromEntries(mirrors),
    ...(client.stateless && {
      "mcp-method": message.method,
      "mcp-name": encodeHeader(String(nameOf(message.method, params))),
    }),
  };
  const body = JSON.stringify({ jsonrpc: "2.0", ...message, params });
  if (Buffer.byteLength(body) > upstream.settings.max_body)
    return refuse("too_large", `The body is larger than the limit of ${upstream.settings.max_body} bytes.`);
  const asker: Asker = { origin: context.origin, path: "", dialect: "standard" };
  const read = await readAsProxied({ context, client, upstream }, { method: "POST", headers, body }, asker);
  Object.assign(rpc, asker.rpc);
  return read;
}

/**
 * Puts a call on the client's link, in the server's revision. Its digest covers none of what changes.
 * It gets an id of the gateway's, since clients that share a session may choose the same one.
 */
function onLink(route: ServerRoute, link: ServerLink, call: Call, mirrors: Record<string, string>): Call {
  const { context, client, upstream } = route;
  const { params = {} } = parseOwnJson<ClientRequest>(decodeUtf8(call.request.body));
  const isSameEra = isStatelessLink(link) === client.stateless;
  const given = isJsonObject(params._meta) ? params._meta : {};
  const own = isSameEra ? given : keepMembers(given, (key) => !key.startsWith(PROTOCOL_META));
  const meta = { ...connectionOn(link).meta, ...own };
  const hasMeta = Object.keys(meta).length > 0;
  const { _meta, ...bare } = params;
  const message = { id: context.id, method: "tools/call", params: hasMeta ? { ...bare, _meta: meta } : bare };
  const parcel = parcelOf({ headers: link.headers, meta }, message);
  const session = unsealSession(context, upstream, link.headers[SESSION_HEADER] ?? "");
  const headers = {
    ...Object.fromEntries(
      Object.entries(call.request.passed).filter(([name]) => isSameEra || !name.startsWith("mcp-")),
    ),
    ...parcel.headers,
    ...mirrors,
    ...(session && { [SESSION_HEADER]: session.id }),
    ...(session?.cookie && { cookie: session.cookie }),
  };
  return {
    ...call,
    request: endpointRequest(upstream, "POST", headers, new TextEncoder().encode(parcel.body)),
    mcp: call.mcp && {
      ...call.mcp,
      id: message.id,
      meta: hasMeta ? meta : undefined,
      requestKey: hubRequestKey(client, call.mcp.id),
    },
  };
}

/** A 400 has other causes too, and a refusal does not carry the server's status, so the server is asked. */
async function dropIfLapsed(
  route: ServerRoute,
  link: ServerLink,
  outcome: Response | Refusal,
): Promise<boolean> {
  const mayBe = isRefusal(outcome)
    ? outcome.status === 404 || (outcome.refused === "unavailable" && !outcome.lead)
    : outcome.status === 400 || outcome.status === 404;
  if (!mayBe || !link.headers[SESSION_HEADER]) return false;
  const ping = requestResult(transportOf(route), connectionOn(link), "ping").catch(() => undefined);
  const answer = await within(route.context.clock, PING_WITHIN, ping);
  if (!isRefusal(answer) || !hasLapsed(answer)) return false;
  await replaceLink(route, null);
  return true;
}

/** Keeps nothing of the arguments, which a call that is held lets go of. */
function handlingOf(
  route: ServerRoute,
  link: ServerLink,
  id: RequestId | null,
  type: string,
): Omit<RoutedCall, "call"> {
  const cancellation = { method: "notifications/cancelled", params: { requestId: route.context.id } };
  // The call's own signal has fired by then.
  const apart = { ...route, context: { ...route.context, signal: new AbortController().signal } };
  return {
    deliver: (reply) =>
      relayServerReply(
        { route, link, id, type, receiptId: reply.headers.get("Countersign-Receipt") ?? undefined },
        reply,
      ),
    cancel: async () => isStatelessLink(link) || sendOn(apart, link, cancellation),
    metLapsedSession: (outcome) => dropIfLapsed(route, link, outcome),
  };
}

/** The tool that stands in for a server's until its person has connected their account. Until then this is refused. */
async function answerConnectTool(route: ServerRoute, { message }: HubMessage): Promise<Response | Refusal> {
  const tools = await fetchServerTools(route);
  if (isRefusal(tools)) return tools;
  await keepListing(route, listingToKeep(route, tools, false), true);
  const text = `The account is connected. The tools of "${route.upstream.name}" appear when the host lists its tools again.`;
  return hubAnswer(route.client, message.id, { content: [{ type: "text", text }] });
}

export async function routeServerCall(
  asked: HubMessage,
  upstream: McpUpstream,
  name: string,
): Promise<RoutedCall | Response | Refusal> {
  const { context, client } = asked;
  const { id = null, params = {} } = asked.message;
  const route = { context, client, upstream };
  if (name === connectToolName(upstream)) return answerConnectTool(route, asked);
  const evident = evidentName(upstream, name);
  const listed = evident === null ? await lookUpTool(route, name) : undefined;
  if (isRefusal(listed)) return listed;
  const own = evident ?? listed?.name;
  if (own === undefined) return unknownTool(name);
  const call = await readForServer(asked, upstream, { ...params, name: own });
  if (call instanceof Response || isRefusal(call)) return call;

  const operation = operationOf(upstream, own);
  const refused = (refusal: Refusal): Promise<Refusal> =>
    refuseCall(context, call, refusal, { operation: operation.name });
  const link = await linkTo(route);
  if (isRefusal(link)) return refused(link);
  const tool =
    isStatelessLink(link) && !client.stateless ? (listed ?? (await lookUpTool(route, name))) : undefined;
  if (isRefusal(tool)) return refused(tool);
  if (context.signal.aborted)
    return refused(refuse("bad_request", "The client gave up before the call was sent."));
  const mirrors = mirrorHeaders(tool?.inputSchema, params.arguments);
  return { call: onLink(route, link, call, mirrors), ...handlingOf(route, link, id, operation.type) };
}
