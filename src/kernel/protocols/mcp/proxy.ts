import { comparable, readMarks } from "../../call.ts";
import { ask, type CallerContext, faultRefusal, retryIfStale } from "../../context.ts";
import { isStateless, SESSION_HEADER, VERSION_HEADER } from "../../model/mcp.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { SECOND } from "../../model/time.ts";
import { passCall } from "../../pipeline.ts";
import type { Proxied } from "../../proxy.ts";
import { recordRefusal } from "../../refusals.ts";
import { StaleEpoch } from "../../runtime/stubs.ts";
import { keyLeak } from "../http/agent-credentials.ts";
import { presentedKey } from "../http/caller-key.ts";
import { protocolFault } from "./faults.ts";
import { idOf } from "./message.ts";
import { isJudged } from "./methods.ts";
import { originFault } from "./origin.ts";
import type { Turn } from "./pass.ts";
import { type Asker, keepWaitingReply, mcpRefusalReply } from "./refusal-reply.ts";
import { isMcp, type McpRequest, type McpUpstream, readMcpRequest } from "./request.ts";
import { openState, sealState } from "./rounds.ts";
import { unseal } from "./seal.ts";
import { passUnjudged, requestKey } from "./unjudged.ts";

/** The Worker's clock and the shard's differ a little. */
const CLOCK_SKEW = SECOND;

/** Every agent shares the upstream's credential, so the upstream cannot tell whose a session is. */
function withUpstreamSession(
  context: CallerContext,
  upstream: McpUpstream,
  sent: Headers,
): Headers | Refusal {
  const sealed = sent.get(SESSION_HEADER);
  if (sealed === null) return sent;
  const session = unseal(context, upstream, "session", sealed);
  if (session === null) {
    // The status on which a client opens a new session.
    const detail = "This agent has no such session here. Initialize a new one.";
    return protocolFault("invalidRequest", detail, { code: "forbidden", status: 404 });
  }
  const headers = new Headers(sent);
  headers.set(SESSION_HEADER, session);
  return headers;
}

async function passJudged(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
  asker: Asker,
  sent: Headers,
): Promise<Response | Refusal> {
  const { requestState, inputResponses } = read.round;
  const marks = readMarks(sent);
  if (isRefusal(marks)) return marks;
  const state = requestState === undefined ? null : openState(context, upstream, requestState);
  if (isRefusal(state)) return state;
  const waiting = state?.kind === "waiting" ? state : null;
  const turn: Turn = {
    asked: state?.kind === "asked" ? state : null,
    inputResponses,
    wasCancelled: (later) =>
      ask(later, later.caller.shard, "wasMcpCancelled", {
        request: requestKey(context, read, asker.id),
        since: context.requestedAt - CLOCK_SKEW,
      }),
  };
  // A further round is no retry of the first.
  const { "idempotency-key": _, ...keyless } = read.request.passed;
  const request = turn.asked ? { ...read.request, passed: keyless } : read.request;
  const { hold, hold_rounds } = upstream.settings;
  const wait = marks.wait || (hold ?? 0);
  const named = marks.token === null ? comparable(sent.get("countersign-action")) : null;
  const actionId = waiting?.actionId ?? named ?? undefined;
  const outcome = await passCall(context, { ...marks, wait, request, actionId }, turn);

  if (!isRefusal(outcome) || outcome.refused !== "approval_pending" || !outcome.actionId) return outcome;
  const rounds = (waiting?.rounds ?? 0) + 1;
  if (!asker.stateless || !hold || rounds > hold_rounds) return outcome;
  const next = sealState(context, upstream, { kind: "waiting", actionId: outcome.actionId, rounds });
  return keepWaitingReply(outcome, asker, next);
}

/** Fills in `asker` as it learns of the message, so that even a fault is answered under the right id. */
async function exchange(
  context: CallerContext,
  upstream: McpUpstream,
  proxied: Proxied,
  asker: Asker,
): Promise<Response | Refusal> {
  const { request, path, query } = proxied;
  const body = await proxied.body.read(upstream.settings.max_body);
  if (isRefusal(body)) return body;
  const headers =
    originFault(upstream, request.headers.get("origin"), context.origin) ??
    withUpstreamSession(context, upstream, request.headers);
  const read = isRefusal(headers)
    ? headers
    : readMcpRequest(upstream, { method: request.method, path, query, headers, body });
  if (isRefusal(read)) {
    asker.id = idOf(body);
    return read;
  }
  asker.method = read.message?.method;
  if (asker.method !== undefined) asker.id = read.message?.id ?? null;
  const key = presentedKey(request.headers);
  const leak = isRefusal(key) ? key : keyLeak(read.request, key);
  if (leak) return leak;
  return isJudged(asker.method)
    ? passJudged(context, upstream, read, asker, request.headers)
    : passUnjudged(context, upstream, read);
}

/** Answers one request of an MCP client, in the words of its protocol whatever the outcome. */
export async function proxyMcp(context: CallerContext, proxied: Proxied): Promise<Response> {
  const { upstream, request } = proxied;
  if (!isMcp(upstream)) throw new Error("The upstream does not speak MCP.");
  const stateless = isStateless(request.headers.get(VERSION_HEADER));
  const asker: Asker = { id: null, method: undefined, stateless, origin: context.origin };
  try {
    const outcome = await exchange(context, upstream, proxied, asker);
    if (!isRefusal(outcome)) return outcome;
    if (outcome.receiptId) return mcpRefusalReply(outcome, asker);
    // An upstream's fault needs no second try under a newer policy, and the message may have been sent.
    const record = (now: CallerContext): Promise<Refusal> => recordRefusal(now, outcome);
    return mcpRefusalReply(
      await (outcome.refused === "unavailable" ? retryIfStale(context, record) : record(context)),
      asker,
    );
  } catch (error) {
    if (error instanceof StaleEpoch) throw error;
    return mcpRefusalReply(faultRefusal("mcp", error), asker);
  }
}
