import { hashJson } from "../../core/hash.ts";
import type { Json } from "../../core/json/value.ts";
import { SESSION_HEADER } from "../../core/mcp/protocol.ts";
import { isRefusal, type Refusal } from "../../core/refusal.ts";
import { replyHeaders } from "../../protocols/http/reply-headers.ts";
import type { McpRequest, McpUpstream } from "../../protocols/mcp/request.ts";
import { ask, type Visit } from "../visit.ts";
import { relayReply } from "./reply.ts";
import { killFault, protocolSubject, sendUnjudged } from "./upstream.ts";

/** Names one request of one client, as a cancellation does. */
export function requestKey({ caller }: Visit, { request }: McpRequest, id: Json | undefined): string {
  return hashJson([caller.id, request.upstream, request.passed[SESSION_HEADER] ?? null, id ?? null]);
}

async function barrier(visit: Visit, upstream: McpUpstream, read: McpRequest): Promise<Refusal | null> {
  const { message, request } = read;
  // These two only end work, which no kill should prevent.
  if (request.method === "DELETE") return killFault(visit, upstream, []);
  if (message?.method === "notifications/cancelled") {
    const cancelled = requestKey(visit, read, message.params?.requestId);
    return ask(visit, visit.caller.shard, "noteMcpCancellation", { request: cancelled });
  }
  // An answer may be the confirmation that a write is waiting for.
  const isAnswer = message !== null && message.method === undefined;
  return killFault(visit, upstream, [protocolSubject(upstream, isAnswer ? "write" : "read")]);
}

/** Handshakes, listings, notifications, answers and streams: no rule and no receipt, but the kill switch. */
export async function passUnjudged(
  visit: Visit,
  upstream: McpUpstream,
  read: McpRequest,
): Promise<Response | Refusal> {
  const barred = await barrier(visit, upstream, read);
  if (barred) return barred;
  const timeout = new AbortController();
  const stopTimer = visit.clock.after(upstream.settings.timeout, () => timeout.abort());
  try {
    const sent = await sendUnjudged(
      visit,
      upstream,
      read.request,
      AbortSignal.any([timeout.signal, visit.signal]),
    );
    if (isRefusal(sent)) return sent;
    const { response, secrets } = sent;
    const headers = replyHeaders(response.headers, secrets, "");
    headers.delete("Countersign-Receipt");
    const reply = new Response(response.body, { status: response.status, headers, encodeBody: "manual" });
    return await relayReply(reply, { visit, upstream, secrets });
  } finally {
    stopTimer();
  }
}
