import { ask, type CallerContext } from "../../context.ts";
import { killFault, watchStream } from "../../kill-checks.ts";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { hashJson } from "../../model/hash.ts";
import type { Json } from "../../model/json/value.ts";
import type { Reach } from "../../model/kill.ts";
import { SESSION_HEADER } from "../../model/mcp.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { timestamp } from "../../model/time.ts";
import { logFault } from "../../runtime/log.ts";
import { relayReply } from "../../upstream/relay.ts";
import { replyHeaders } from "../../upstream/reply-headers.ts";
import { mcpReader, type TaskEditor, type TaskIdsEditor, unreadableAnswer } from "./reply.ts";
import type { McpRequest, McpUpstream } from "./request.ts";
import { cookiesAfter } from "./seal.ts";
import { protocolSubject, sendUnjudged } from "./transport.ts";

/** Names one request of one client, as a cancellation does. */
export function requestKey(
  { caller, session }: CallerContext,
  { request }: McpRequest,
  id: Json | undefined,
): string {
  return hashJson([
    session?.id ?? caller.id,
    request.upstream,
    request.passed[SESSION_HEADER] ?? null,
    id ?? null,
  ]);
}

async function precondition(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
): Promise<Refusal | null> {
  const { message, request } = read;
  // These two only end work, which no kill should prevent.
  if (request.method === "DELETE") return killFault(context, upstream.name, []);
  if (message?.method === "notifications/cancelled") {
    const cancelled = requestKey(context, read, message.params?.requestId);
    return ask(context, context.caller.shard, "noteMcpCancellation", { request: cancelled });
  }
  // An answer may be the confirmation that a write is waiting for.
  const isAnswer = message !== null && message.method === undefined;
  return killFault(context, upstream.name, [protocolSubject(upstream, isAnswer ? "write" : "read")]);
}

/** What is sent and checked in place of a message's own, where it is about tasks. */
export interface Forwarding {
  request?: UpstreamRequest;
  subjects?: Reach["subjects"];
  editTask?: TaskEditor;
  editTaskIds?: TaskIdsEditor;
}

/** Handshakes, listings, notifications, answers and streams: no rule and no receipt, but the kill switch. */
export async function passUnjudged(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
  { request = read.request, subjects, ...editors }: Forwarding = {},
): Promise<Response | Refusal> {
  const { message } = read;
  const agent = context.caller.id;
  const subject = protocolSubject(upstream);
  const stream = (request.method === "GET" || message?.method === "subscriptions/listen") && {
    receiptId: context.id,
    agent,
    upstream: upstream.name,
    subjects: [subject],
    operation: subject.operation,
    admittedAt: timestamp(context.requestedAt),
  };
  const check = (now: CallerContext): Promise<Refusal | null> =>
    stream
      ? ask(now, now.caller.shard, "noteStream", { stream, session: now.session?.id })
      : precondition(now, upstream, read);
  const barred = await (subjects ? killFault(context, upstream.name, subjects) : check(context));
  if (barred) return barred;
  const connection = new AbortController();
  const hangUp = (): void => connection.abort();
  const stopTimer = context.clock.after(upstream.settings.timeout, hangUp);
  const stopWatching = stream && watchStream(context, upstream, check, hangUp);
  let ended: Promise<unknown> = Promise.resolve();
  try {
    const sent = await sendUnjudged(
      context,
      upstream,
      request,
      AbortSignal.any([connection.signal, context.signal]),
    );
    if (isRefusal(sent)) return sent;
    const headers = replyHeaders(sent);
    const reader = mcpReader(context, upstream, sent.response.status, headers, {
      ...editors,
      cookie: cookiesAfter(request.passed.cookie, sent.response.headers),
    });
    const { reply, hash } = await relayReply(context, sent, {
      method: request.method,
      headers,
      reader,
      drains: false,
      hangUp,
    });
    ended = hash;
    return reply;
  } catch (error) {
    logFault("mcp.reply", error);
    return unreadableAnswer(upstream, false);
  } finally {
    stopTimer();
    if (stopWatching) {
      const end = (): Promise<void> =>
        ask(context, context.caller.shard, "endStream", { agent, id: context.id });
      context.waitUntil(
        ended
          .then(stopWatching)
          .then(end)
          .catch((error) => logFault("stream", error)),
      );
    }
  }
}
