import type { AdmittedCall } from "../../admit.ts";
import type { Call } from "../../call.ts";
import type { CallerContext } from "../../context.ts";
import type { DecidedCall } from "../../decide.ts";
import { guardOf } from "../../facts/reply-guard.ts";
import { killFault } from "../../kill-checks.ts";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { parseOwnJson } from "../../model/json/parse.ts";
import { isJsonObject, type JsonObject, keepMembers } from "../../model/json/value.ts";
import { isStateless, type RequestId, SESSION_HEADER, VERSION_HEADER } from "../../model/mcp.ts";
import { isRefusal } from "../../model/refusal.ts";
import { decodeUtf8 } from "../../model/text.ts";
import type { Exchange } from "../protocol.ts";
import { type Connection, connectMcp, disconnectMcp, fetchTools, isSessionOpen, parcelOf } from "./client.ts";
import { guardedId, guardResult, jsonOfResult, withHidden } from "./guard.ts";
import { writeMessage } from "./message.ts";
import { isRefusalResult } from "./refusal-reply.ts";
import { parseMessage } from "./replies.ts";
import { mcpReader } from "./reply.ts";
import { asMcp, endpointRequest } from "./request.ts";
import { withNextRound } from "./rounds.ts";
import { withSealedTask } from "./task-id.ts";
import { transportTo } from "./transport.ts";

interface CallMessage {
  id: RequestId;
  method: string;
  params: JsonObject;
}

/** The connection that a call came on. */
function connectionOf({ passed }: UpstreamRequest, { params }: CallMessage): Connection {
  const headers = Object.entries(passed).filter(
    ([name]) => !/^(mcp-(method|name|param-.*)|idempotency-key)$/.test(name),
  );
  const meta = isJsonObject(params._meta) ? params._meta : {};
  return { headers: Object.fromEntries(headers), meta: keepMembers(meta, (key) => key !== "progressToken") };
}

/** No approver saw any answers, so a call that needed one carries only those that its upstream asked for. */
function roundOf({ call, admitted }: AdmittedCall): JsonObject {
  const { asked, inputResponses: given } = call.mcp ?? {};
  const needsNobody =
    admitted.actionId === null && call.token === null && admitted.basis.approvals.length === 0;
  const answers =
    asked && isJsonObject(given) ? keepMembers(given, (key) => asked.questions.includes(key)) : given;
  return {
    ...(answers !== undefined && (asked || needsNobody) && { inputResponses: answers }),
    ...(asked?.upstreamState !== undefined && { requestState: asked.upstreamState }),
  };
}

/** `own` is the gateway's connection, for a stored request that has none. */
function outgoing(admitted: AdmittedCall, message: CallMessage, own: Connection | null): UpstreamRequest {
  const { upstream, call } = admitted;
  const { passed } = call.request;
  if (own) {
    const { headers, body } = parcelOf(own, message);
    const { [SESSION_HEADER]: _, cookie, ...kept } = passed;
    return endpointRequest(upstream, "POST", { ...kept, ...headers }, new TextEncoder().encode(body));
  }
  const params = { ...message.params, ...roundOf(admitted) };
  return endpointRequest(upstream, "POST", passed, writeMessage({ ...message, params }));
}

/** The request's message under the client's id and `_meta`, which a stored request may not have. */
function messageOf({ request, mcp }: Call): CallMessage {
  const message = parseOwnJson<CallMessage>(decodeUtf8(request.body));
  if (!mcp) return message;
  const { _meta, ...params } = message.params;
  return { ...message, id: mcp.id ?? message.id, params: mcp.meta ? { ...params, _meta: mcp.meta } : params };
}

/** Connects and checks the tool's pin, where either is needed. Neither spends anything. */
export async function openMcp(context: CallerContext, decided: DecidedCall): Promise<Exchange> {
  const {
    call,
    description: { subjects },
  } = decided;
  const [{ operation }] = subjects;
  const upstream = asMcp(decided.upstream);
  let ids: { id: RequestId; clientId: RequestId } = { id: 0, clientId: 0 };
  // What the gateway gets for a session is sealed for that session, which will collect it.
  const collector = ({ admitted: { session } }: AdmittedCall): CallerContext =>
    call.byGateway && session ? { ...context, session: { id: session } } : context;
  const transport = transportTo(context, upstream);
  const stateless = isStateless(call.request.passed[VERSION_HEADER]);
  let own: Connection | null = null;
  const replyGuard = guardOf(context, subjects, decided.session);
  const exchange: Exchange = {
    request(admitted) {
      const message = messageOf(call);
      const { receiptId, subject } = admitted;
      const earlier = { id: message.id, receiptId, operation, type: subject.type };
      const id = replyGuard && !stateless ? guardedId(collector(admitted), upstream, earlier) : message.id;
      ids = { id, clientId: message.id };
      return outgoing(admitted, { ...message, id }, own);
    },
    // Closing the connection is how a stateless client cancels. In a session it means nothing.
    onLeaving: call.mcp && stateless ? "cancel" : "drain",
    readReply: (status, headers, admitted) =>
      mcpReader(context, upstream, status, headers, {
        cookie: call.request.passed.cookie,
        call: {
          ...ids,
          guard: replyGuard,
          async editResult(result) {
            if (result.resultType === "task") return withSealedTask(collector(admitted), admitted, result);
            if (result.resultType !== "input_required")
              return guardResult(replyGuard, admitted.receiptId, result, context.origin);
            await replyGuard?.teach(admitted.receiptId, "nothing");
            return withNextRound(collector(admitted), admitted, result);
          },
        },
      }),
    guard: replyGuard,
    isUnread: (status) => status === 404 && SESSION_HEADER in (own?.headers ?? call.request.passed),
    async replay(kept) {
      const message = parseMessage(new TextDecoder().decode(kept.body));
      if (!message) return replyGuard?.hides ? null : kept;
      const { result } = message;
      const isFinal =
        isJsonObject(result) && (result.resultType ?? "complete") === "complete" && !isRefusalResult(result);
      if (replyGuard && isFinal && result.isError !== true)
        await replyGuard.teachAgain(kept, jsonOfResult(result));
      const shown = replyGuard && isFinal ? { result: withHidden(replyGuard, result, context.origin) } : {};
      return {
        ...kept,
        body: Buffer.from(JSON.stringify({ ...message, ...shown, id: call.mcp?.id ?? message.id })),
      };
    },
    close: () => own && context.waitUntil(disconnectMcp(transport, own)),
  };

  const isStored = !call.mcp && !stateless;
  const guard = context.toolGuards.find((one) => one.isDue(context, upstream, operation));
  // Admission refuses a blocked call, so the upstream need not hear of it.
  if (
    (!isStored && !guard) ||
    call.collects ||
    decided.claim.kind === "faulty" ||
    decided.decision.decision === "BLOCK"
  )
    return exchange;
  const killed = await killFault(context, upstream.name, subjects);
  // The session that a stored request came in may have expired while it waited.
  const mustConnect =
    !killed && isStored && !(await isSessionOpen(transport, connectionOf(call.request, messageOf(call))));
  const connection = killed ?? (mustConnect ? await connectMcp(transport) : null);
  if (isRefusal(connection)) return { ...exchange, fault: connection };
  own = connection;
  try {
    const listed = guard && (await fetchTools(transport, own ?? connectionOf(call.request, messageOf(call))));
    const fault = listed && (await guard.recheck(context, upstream, operation, listed));
    return fault ? { ...exchange, fault } : exchange;
  } catch (error) {
    exchange.close?.();
    throw error;
  }
}
