import { ask, type CallerContext } from "../../kernel/context.ts";
import { isJsonObject, type JsonObject } from "../../kernel/model/json/value.ts";
import {
  SESSION_HEADER,
  SESSION_REVISIONS,
  STATELESS_REVISION,
  TASK_METHODS,
} from "../../kernel/model/mcp.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { disconnectMcp } from "../../kernel/protocols/mcp/client.ts";
import { protocolFault } from "../../kernel/protocols/mcp/faults.ts";
import type { ClientAnswer } from "../../kernel/protocols/mcp/message.ts";
import { withTasks } from "../../kernel/protocols/mcp/meta.ts";
import { endpointRequest, isMcp } from "../../kernel/protocols/mcp/request.ts";
import { openTask } from "../../kernel/protocols/mcp/task-id.ts";
import { NO_SUCH_TASK, passTaskRequest } from "../../kernel/protocols/mcp/tasks.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { killedRefusal } from "../../kernel/shard/wording.ts";
import { type HubMessage, type RoutedCall, unknownTool } from "./call.ts";
import { type HubClient, hubAnswer, hubRequestKey, openHubSession } from "./client.ts";
import { routeHttpCall } from "./http-call.ts";
import { httpResult } from "./http-result.ts";
import { findHttpTool } from "./http-tools.ts";
import { connectionOn, currentLink, sendOn, transportOf } from "./links.ts";
import { listenToHub } from "./listen.ts";
import { listHubTools } from "./listing.ts";
import { upstreamOfTool } from "./names.ts";
import { readForServer, routeServerCall } from "./server-call.ts";
import { readAskedId } from "./server-reply.ts";

const SERVER_INFO = { name: "countersign", version: "1" };
const CAPABILITIES = { tools: { listChanged: true } };

const accepted = (): Response => new Response(null, { status: 202 });

async function initialize({
  context,
  client,
  message: { id, params = {} },
}: HubMessage): Promise<Response | Refusal> {
  const [newest = ""] = SESSION_REVISIONS;
  const protocolVersion = SESSION_REVISIONS.find((one) => one === params.protocolVersion) ?? newest;
  const session = await openHubSession(context, protocolVersion, params);
  if (isRefusal(session)) return session;
  const reply = hubAnswer(client, id, {
    protocolVersion,
    capabilities: CAPABILITIES,
    serverInfo: SERVER_INFO,
  });
  reply.headers.set(SESSION_HEADER, session);
  return reply;
}

function routeCall(asked: HubMessage): Promise<RoutedCall | Response | Refusal> | RoutedCall | Refusal {
  const name = asked.message.params?.name;
  const upstream = typeof name === "string" && upstreamOfTool(asked.context.snapshot.policy, name);
  if (!upstream) return unknownTool(name);
  if (isMcp(upstream)) return routeServerCall(asked, upstream, name);
  const tool = findHttpTool(upstream, name);
  return tool ? routeHttpCall(asked, upstream, tool) : unknownTool(name);
}

/** A task's id is sealed for its upstream, so it says where it belongs. */
async function routeTaskRequest(asked: HubMessage): Promise<Response | Refusal> {
  const { context, client, message } = asked;
  const { params = {} } = message;
  const upstream = [...context.snapshot.policy.upstreams.values()].find((one) =>
    openTask(context, one, params.taskId),
  );
  if (!upstream) return NO_SUCH_TASK;
  if (isMcp(upstream)) {
    const reply = await readForServer(asked, upstream, params);
    return reply instanceof Response || isRefusal(reply) ? reply : NO_SUCH_TASK;
  }
  const read = { request: endpointRequest(upstream, "POST", {}, new Uint8Array()), message, round: {} };
  return passTaskRequest(context, upstream, read, message, client.headers, async (reply, { subjects }) => ({
    resultType: "complete",
    ...(await httpResult(context, upstream, subjects[0]?.type ?? "write", reply)),
  }));
}

function unknownMethod({ client, message: { method } }: HubMessage): Refusal {
  const detail = `This endpoint has tools only, and no ${quoted(method)}. A server's other features are at /proxy/<upstream>.`;
  // In a session, a 404 would tell the client that the session is over.
  return protocolFault("unknownMethod", detail, { status: client.stateless ? 404 : 200 });
}

/** Answers a request or a notification, or routes it if it is a tool call. */
export async function answerMessage(asked: HubMessage): Promise<RoutedCall | Response | Refusal> {
  const { context, client } = asked;
  const { id, method, params = {} } = asked.message;
  if (id === undefined) {
    const request = hubRequestKey(client, params.requestId);
    if (method === "notifications/cancelled")
      await ask(context, context.caller.shard, "cancelHubCall", { request });
    return accepted();
  }
  if (method === "tools/call") return routeCall(asked);
  if (TASK_METHODS.includes(method)) return routeTaskRequest(asked);
  const subjects = [{ operation: "", type: "read" }];
  const kill = context.snapshot.killCovering({ agent: context.caller.id, upstream: "", subjects });
  if (kill) return killedRefusal(kill);
  if (method === "tools/list") return hubAnswer(client, id, await listHubTools(context, client));
  if (method === "ping") return hubAnswer(client, id, {});
  if (!client.stateless) return method === "initialize" ? initialize(asked) : unknownMethod(asked);
  if (method === "subscriptions/listen") {
    const wantsTools = isJsonObject(params.notifications) && params.notifications.toolsListChanged === true;
    return listenToHub(context, client, { id, wantsTools });
  }
  if (method !== "server/discover") return unknownMethod(asked);
  return hubAnswer(client, id, {
    supportedVersions: [STATELESS_REVISION],
    capabilities: withTasks(CAPABILITIES),
    ttlMs: 0,
    cacheScope: "private",
    _meta: { "io.modelcontextprotocol/serverInfo": SERVER_INFO },
  });
}

/** Takes a client's answer, as to an elicitation, to the server that asked. */
export async function returnAnswer(
  context: CallerContext,
  client: HubClient,
  { id, result, error }: ClientAnswer,
): Promise<Response | Refusal> {
  const asked = readAskedId(id);
  const upstream = context.snapshot.policy.upstreams.get(asked?.upstream ?? "");
  const route = upstream && isMcp(upstream) && { context, client, upstream };
  const link = route && currentLink(route);
  if (!asked || !route || !link)
    return refuse("bad_request", "No server has asked this client anything under that id.");
  const answer: JsonObject =
    result === undefined ? { id: asked.id, error: error ?? null } : { id: asked.id, result };
  return (await sendOn(route, link, answer)) ?? accepted();
}

/** Ends the client's session, and its sessions with the servers. */
export async function endHubSession(context: CallerContext, client: HubClient): Promise<Response> {
  await ask(context, context.caller.shard, "endHubClient", client.key);
  for (const upstream of [...context.snapshot.policy.upstreams.values()].filter(isMcp)) {
    // The client does not wait for this, and may be gone.
    const route = { context: { ...context, signal: new AbortController().signal }, client, upstream };
    const link = currentLink(route);
    if (link)
      context.waitUntil(
        disconnectMcp(transportOf(route), connectionOn(link)).catch((error) =>
          logFault("hub.session", error),
        ),
      );
  }
  return new Response(null, { status: 204 });
}
