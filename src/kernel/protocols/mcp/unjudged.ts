import { ask, type CallerContext } from "../../context.ts";
import { hashJson } from "../../model/hash.ts";
import type { Json } from "../../model/json/value.ts";
import { SESSION_HEADER } from "../../model/mcp.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { logFault } from "../../runtime/log.ts";
import { relayReply } from "../../upstream/relay.ts";
import { replyHeaders } from "../../upstream/reply-headers.ts";
import { mcpReader, unreadableAnswer } from "./reply.ts";
import type { McpRequest, McpUpstream } from "./request.ts";
import { killFault, protocolSubject, sendUnjudged } from "./transport.ts";

/** Names one request of one client, as a cancellation does. */
export function requestKey({ caller }: CallerContext, { request }: McpRequest, id: Json | undefined): string {
  return hashJson([caller.id, request.upstream, request.passed[SESSION_HEADER] ?? null, id ?? null]);
}

async function precondition(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
): Promise<Refusal | null> {
  const { message, request } = read;
  // These two only end work, which no kill should prevent.
  if (request.method === "DELETE") return killFault(context, upstream, []);
  if (message?.method === "notifications/cancelled") {
    const cancelled = requestKey(context, read, message.params?.requestId);
    return ask(context, context.caller.shard, "noteMcpCancellation", { request: cancelled });
  }
  // An answer may be the confirmation that a write is waiting for.
  const isAnswer = message !== null && message.method === undefined;
  return killFault(context, upstream, [protocolSubject(upstream, isAnswer ? "write" : "read")]);
}

/** Handshakes, listings, notifications, answers and streams: no rule and no receipt, but the kill switch. */
export async function passUnjudged(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
): Promise<Response | Refusal> {
  const barred = await precondition(context, upstream, read);
  if (barred) return barred;
  const timeout = new AbortController();
  const stopTimer = context.clock.after(upstream.settings.timeout, () => timeout.abort());
  try {
    const sent = await sendUnjudged(
      context,
      upstream,
      read.request,
      AbortSignal.any([timeout.signal, context.signal]),
    );
    if (isRefusal(sent)) return sent;
    const headers = replyHeaders(sent);
    const reader = mcpReader(context, upstream, sent.response.status, headers);
    const relay = {
      method: read.request.method,
      headers,
      reader,
      drains: false,
      hangUp: () => timeout.abort(),
    };
    return await relayReply(context, sent, relay).then(
      ({ reply }) => reply,
      (error) => {
        logFault("mcp.reply", error);
        return unreadableAnswer(upstream, false);
      },
    );
  } finally {
    stopTimer();
  }
}
