import { isJsonObject, type Json, type JsonObject } from "../../kernel/model/json/value.ts";
import { isWrite } from "../../kernel/model/kill.ts";
import { type RequestId, STATELESS_REVISION } from "../../kernel/model/mcp.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { toolError } from "../../kernel/protocols/mcp/refusal-reply.ts";
import { isAnswerTo, messageTexts, parseMessage } from "../../kernel/protocols/mcp/replies.ts";
import { unreadableAnswer } from "../../kernel/protocols/mcp/reply.ts";
import { every } from "../../kernel/runtime/clock.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { isEventStream } from "../../kernel/upstream/events.ts";
import type { RoutedCall } from "./call.ts";
import { resultFor } from "./client.ts";
import { HubEvents } from "./events.ts";
import { isStatelessLink, type ServerRoute, sendOn } from "./links.ts";
import type { ServerLink } from "./shard.ts";

const KEEP_ALIVE_EVERY = 15 * SECOND;
const NOTIFICATIONS = ["progress", "message", "elicitation/complete"].map((name) => `notifications/${name}`);

/** Two servers may choose the same id for their requests. The client's answer finds its way back by this one. */
const askedId = ({ upstream }: ServerRoute, id: Json | undefined): string =>
  `${upstream.name}:${JSON.stringify(id)}`;

export function readAskedId(id: RequestId): { upstream: string; id: Json } | null {
  const [, upstream, text] = /^([\w-]+):(.+)$/s.exec(String(id)) ?? [];
  const own = parseMessage(`{"id":${text}}`)?.id;
  return upstream && own !== undefined ? { upstream, id: own } : null;
}

/** A server's request or notification as the client gets it, or null if it is not carried. */
export async function carriedMessage(
  route: ServerRoute,
  link: ServerLink,
  message: JsonObject,
): Promise<JsonObject | null> {
  const { id, method, params } = message;
  if (typeof method !== "string") return null;
  if (method === "notifications/cancelled" && isJsonObject(params) && route.client.hasSession)
    return { ...message, params: { ...params, requestId: askedId(route, params.requestId) } };
  if (id === undefined) return NOTIFICATIONS.includes(method) ? message : null;
  if (route.client.hasSession) return { ...message, id: askedId(route, id) };
  const error = { code: -32601, message: "This client takes no requests." };
  await sendOn(route, link, { id, ...(method === "ping" ? { result: {} } : { error }) });
  return null;
}

interface SentCall {
  route: ServerRoute;
  link: ServerLink;
  /** The client's. */
  id: RequestId | null;
  /** Of its operation. */
  type: string;
  receiptId?: string;
}

function failedAnswer({ route: { context, client }, id, receiptId }: SentCall, refusal: Refusal): JsonObject {
  return { id, result: toolError({ ...refusal, receiptId }, context.origin, client.stateless) };
}

function answerFor(call: SentCall, { result, error = null }: JsonObject): JsonObject {
  const { client, upstream } = call.route;
  if (!isJsonObject(result)) return { id: call.id, error };
  if (client.stateless || (result.resultType ?? "complete") === "complete")
    return { id: call.id, result: resultFor(client, result) };
  const detail = `"${upstream.name}" answered with ${quoted(String(result.resultType))}, which only a client of MCP ${STATELESS_REVISION} can follow up. The call was started, and may have run in part.`;
  return failedAnswer(call, refuse("outcome_unknown", detail));
}

/** A server's HTTP status is not passed on: a 404 or a 403 would end the client's session with every other server too. */
async function httpFailure(call: SentCall, reply: Response): Promise<Response | Refusal> {
  const { route, link, type, id } = call;
  const { status } = reply;
  const error = parseMessage(await reply.text().catch(() => ""))?.error;
  // These tell a stateless client what to mend, such as a missing header.
  if (status === 400 && route.client.stateless && isStatelessLink(link) && isJsonObject(error))
    return Response.json({ jsonrpc: "2.0", id, error }, { status });
  const said = isJsonObject(error) ? ` and the error ${quoted(String(error.message))}` : "";
  const detail = `"${route.upstream.name}" answered HTTP ${status}${said}.`;
  return status >= 500 && isWrite(type)
    ? refuse("outcome_unknown", `${detail} The call may have run: check before repeating it.`)
    : refuse("unavailable", `The call was sent, and turned away. ${detail}`, { lead: "FAILED" });
}

/** Passes on what comes before the answer, and gives the answer. */
async function readUntilAnswer(call: SentCall, reply: Response, events?: HubEvents): Promise<JsonObject> {
  const { route, link } = call;
  const texts = messageTexts(reply);
  try {
    for (let next = await texts.next(); !next.done; next = await texts.next()) {
      const message = parseMessage(next.value);
      if (message && isAnswerTo(route.context.id, message)) {
        // The call's receipt waits for the end of its stream.
        route.context.waitUntil(Array.fromAsync(texts, () => null).catch(() => {}));
        return answerFor(call, message);
      }
      const carried = message && (await carriedMessage(route, link, message));
      if (carried) await events?.send(carried);
    }
  } catch (error) {
    logFault("hub.reply", error);
    await texts.return(null);
  }
  return failedAnswer(call, unreadableAnswer(route.upstream, true));
}

/** A server's reply to a call, under the client's id and in its revision. */
export async function relayServerReply(call: SentCall, reply: Response): ReturnType<RoutedCall["deliver"]> {
  if (!reply.ok) return { reply: await httpFailure(call, reply) };
  if (!isEventStream(reply.headers))
    return { reply: Response.json({ jsonrpc: "2.0", ...(await readUntilAnswer(call, reply)) }) };
  const { signal, clock } = call.route.context;
  const events = new HubEvents(signal);
  void events.keepAlive();
  const stopTimer = every(clock, KEEP_ALIVE_EVERY, () => void events.keepAlive());
  const ended = readUntilAnswer(call, reply, events)
    .then((answer) => events.send(answer))
    .finally(() => {
      stopTimer();
      events.close();
    });
  return { reply: events.response, ended };
}
