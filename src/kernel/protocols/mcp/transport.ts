import type { CallerContext } from "../../context.ts";
import type { DescribedSubject, UpstreamRequest } from "../../model/action/action.ts";
import type { Reach } from "../../model/kill.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { type Sent, send } from "../../upstream/adapter.ts";
import { digestOf } from "../http/describe.ts";
import type { Transport } from "./client.ts";
import { endpointRequest } from "./request.ts";

/** What a message that is no action counts as, for kills and for the upstream's assertion. */
export function protocolSubject(
  upstream: Upstream,
  type: "read" | "write" = "read",
): Reach["subjects"][number] {
  return { operation: `${upstream.name}.(protocol)`, type };
}

/** Sends a message that needs no rule. */
export async function sendUnjudged(
  context: CallerContext,
  upstream: Upstream,
  request: UpstreamRequest,
  signal: AbortSignal,
): Promise<Sent | Refusal> {
  const parameters = { path: {}, query: {}, body: null };
  const subject: DescribedSubject = {
    ...protocolSubject(upstream),
    target: null,
    amount: "0",
    known: true,
    sensitivity: 0,
    summary: null,
    facts: { ...parameters, method: request.method, headers: {}, unreadable: null },
  };
  const scopes = { filesystemScope: [], networkScope: upstream.networkScope };
  try {
    const sent = await send({
      context,
      upstream,
      request,
      description: { subjects: [subject], parameters, ...scopes, digest: digestOf(request) },
      agent: context.caller.id,
      actionHash: "",
      approvers: [],
      receiptId: context.id,
      onLeaving() {},
      signal,
    });
    return (!isRefusal(sent) && sent.rejection) || sent;
  } catch {
    return refuse("unavailable", `The MCP server "${upstream.name}" gave no answer.`);
  }
}

/** For the gateway as a client itself, with the calling agent's credential. */
export function transportTo(context: CallerContext, upstream: Upstream): Transport {
  return async ({ method, headers, body }) => {
    const request = endpointRequest(upstream, method, headers, new TextEncoder().encode(body));
    const sent = await sendUnjudged(
      context,
      upstream,
      request,
      AbortSignal.timeout(upstream.settings.timeout),
    );
    return isRefusal(sent) ? sent : sent.response;
  };
}
