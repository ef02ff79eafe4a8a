import { type AdmittedCall, admitCall } from "../../admit.ts";
import type { Call } from "../../call.ts";
import type { Claimed } from "../../claim.ts";
import type { CallerContext } from "../../context.ts";
import { dispatch } from "../../dispatch.ts";
import { type Judging, judgeCall } from "../../judge.ts";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { parseOwnJson } from "../../model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import { isStateless, type RequestId, SESSION_HEADER, VERSION_HEADER } from "../../model/mcp.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { decodeUtf8 } from "../../model/text.ts";
import { SECOND } from "../../model/time.ts";
import { type Connection, connectMcp, disconnectMcp, fetchTools, parcelOf } from "./client.ts";
import { writeMessage } from "./message.ts";
import { keepMembers } from "./meta.ts";
import { AnswerFinder } from "./replies.ts";
import { departure, relayReply } from "./reply.ts";
import { endpointRequest, type McpUpstream } from "./request.ts";
import { claimOfRound, type InputRound, withNextRound } from "./rounds.ts";
import { killFault, transportTo } from "./transport.ts";
import { verdictOf } from "./verdict.ts";

/** The platform gives 30 s after the client has left, and the outcome must be settled within them. */
const DRAIN_FOR = 25 * SECOND;

/** What an MCP client brings to a call besides its request. A stored request that is executed has none. */
export interface Turn {
  asked: InputRound | null;
  inputResponses: Json | undefined;
  /** Whether the client has withdrawn the request while it was held. */
  wasCancelled(context: CallerContext): Promise<boolean>;
}

interface CallMessage {
  id: RequestId;
  method: string;
  params: JsonObject;
}

interface Passage {
  context: CallerContext;
  upstream: McpUpstream;
  call: Call;
  message: CallMessage;
  turn: Turn | undefined;
  /** Set when the gateway has connected by itself, for a request that came with no connection. */
  own: Connection | null;
}

function connectionOf({ call, message }: Passage): Connection {
  const headers = Object.entries(call.request.passed).filter(
    ([name]) => !/^(mcp-(method|name|param-.*)|idempotency-key)$/.test(name),
  );
  const meta = isJsonObject(message.params._meta) ? message.params._meta : {};
  return { headers: Object.fromEntries(headers), meta: keepMembers(meta, (key) => key !== "progressToken") };
}

/** No approver saw any answers, so a call that needed one carries only those that its upstream asked for. */
function roundOf({ call, turn }: Passage, pass: AdmittedCall): JsonObject {
  const { asked, inputResponses: given } = turn ?? {};
  const needsNobody = pass.actionId === null && call.token === null && pass.approvers.length === 0;
  const answers =
    asked && isJsonObject(given) ? keepMembers(given, (key) => asked.questions.includes(key)) : given;
  return {
    ...(answers !== undefined && (asked || needsNobody) && { inputResponses: answers }),
    ...(asked?.upstreamState !== undefined && { requestState: asked.upstreamState }),
  };
}

/** Adds to the judged request only what its digest leaves out. */
function outgoing(passage: Passage, pass: AdmittedCall): UpstreamRequest {
  const { upstream, call, message, own } = passage;
  const { passed, body } = call.request;
  if (own) {
    const parcel = parcelOf(own, message);
    return endpointRequest(
      upstream,
      "POST",
      { ...passed, ...parcel.headers },
      new TextEncoder().encode(parcel.body),
    );
  }
  const round = roundOf(passage, pass);
  const isPlain = Object.keys(round).length === 0;
  return endpointRequest(
    upstream,
    "POST",
    passed,
    isPlain ? body : writeMessage({ ...message, params: { ...message.params, ...round } }),
  );
}

function hangUp({ context, upstream, own }: Passage): void {
  if (own) context.waitUntil(disconnectMcp(transportTo(context, upstream), own));
}

function afterLeaving({ signal, clock }: CallerContext, milliseconds: number): AbortSignal {
  const later = new AbortController();
  void departure(signal).then(() => clock.after(milliseconds, () => later.abort()));
  return later.signal;
}

async function dispatchMcp(passage: Passage, pass: AdmittedCall): Promise<Response | Refusal> {
  const { context, upstream, call, message, turn } = passage;
  const request = outgoing(passage, pass);
  // Closing the connection is how a stateless client cancels. In a session it means nothing.
  const cancelled = turn && isStateless(request.passed[VERSION_HEADER]) ? context.signal : undefined;
  const signal = cancelled ?? afterLeaving(context, DRAIN_FOR);
  const watch: Call["watch"] = (reply) => {
    const finder = new AnswerFinder(reply, message.id);
    return { write: (chunk) => finder.write(chunk), verdict: () => verdictOf(reply.status, finder.end()) };
  };
  const reply = await dispatch(
    { ...context, signal },
    upstream,
    { ...call, request, watch, cancelled },
    pass,
  );
  if (isRefusal(reply)) {
    hangUp(passage);
    return reply;
  }
  return relayReply(reply, {
    context,
    upstream,
    receiptId: pass.receiptId,
    editResult: (result) =>
      result.resultType === "input_required"
        ? withNextRound(context, upstream, pass, turn?.asked ?? null, result)
        : result,
    onEnd: () => hangUp(passage),
  });
}

/** Connects and checks the tool's pin, where either is needed. Neither spends anything. */
async function prepare(passage: Passage, judging: Judging): Promise<Refusal | null> {
  const { context, upstream, call, turn } = passage;
  const { subjects } = judging.description;
  const { passed } = call.request;
  const mustConnect = !turn && !passed[SESSION_HEADER] && !isStateless(passed[VERSION_HEADER]);
  const mustCheck = context.toolGuards.find((guard) => guard.isDue(context, upstream, subjects[0].operation));
  if (!mustConnect && !mustCheck) return null;
  // Admission refuses this call, so the upstream need not hear of it.
  if (judgeCall(judging, 1).decision.decision === "BLOCK") return null;
  const own =
    (await killFault(context, upstream, subjects)) ??
    (mustConnect ? await connectMcp(transportTo(context, upstream)) : null);
  if (isRefusal(own)) return own;
  passage.own = own;
  return mustCheck
    ? mustCheck.recheck(
        context,
        upstream,
        subjects[0].operation,
        await fetchTools(transportTo(context, upstream), own ?? connectionOf(passage)),
      )
    : null;
}

async function admitMcp(passage: Passage, judging: Judging): Promise<AdmittedCall | Refusal> {
  const { context, call, turn } = passage;
  const refusal = await prepare(passage, judging);
  let claimed: Claimed | undefined;
  if (refusal) claimed = { judged: judgeCall(judging, 1), claim: { kind: "faulty", refusal } };
  else if (turn?.asked) claimed = claimOfRound(context, judging, turn.asked);
  return admitCall(context, call, judging, claimed);
}

/** Admission and dispatch, with what MCP adds before and after them. */
export async function passMcp(
  context: CallerContext,
  upstream: McpUpstream,
  call: Call,
  judging: Judging,
  turn: Turn | undefined,
): Promise<Response | Refusal> {
  const message = parseOwnJson<CallMessage>(decodeUtf8(call.request.body));
  const passage: Passage = { context, upstream, call, message, turn, own: null };
  const pass = await admitMcp(passage, judging).catch((error) => {
    hangUp(passage);
    throw error;
  });
  if (!isRefusal(pass)) return dispatchMcp(passage, pass);
  hangUp(passage);
  return pass;
}
