import { type Call, namedAction, readMarks } from "../../call.ts";
import type { CallerContext } from "../../context.ts";
import type { Json } from "../../model/json/value.ts";
import {
  isStateless,
  type RequestId,
  SESSION_HEADER,
  TASK_METHODS,
  VERSION_HEADER,
} from "../../model/mcp.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { presentedKeyLeak } from "../http/agent-credentials.ts";
import type { Protocol } from "../protocol.ts";
import { describeMcp, mcpDigest } from "./describe.ts";
import { openMcp } from "./exchange.ts";
import { protocolFault } from "./faults.ts";
import { idOf } from "./message.ts";
import { takesTasks } from "./meta.ts";
import { isJudged } from "./methods.ts";
import { originFault } from "./origin.ts";
import { mcpRefusalReply, type RpcAsker } from "./refusal-reply.ts";
import { asMcp, type McpRequest, type McpUpstream, readMcpRequest } from "./request.ts";
import { type InputRound, nextWait, openState } from "./rounds.ts";
import { unsealSession } from "./seal.ts";
import { ownSubscription } from "./server-tasks.ts";
import { taskMaker } from "./task-id.ts";
import { passTaskRequest } from "./tasks.ts";
import { passUnjudged, requestKey } from "./unjudged.ts";
/** What an MCP client brings to a call besides the action. */
export interface McpEnvelope {
  id: RequestId | undefined;
  meta: Json | undefined;
  /** Names the request as a cancellation does. */
  requestKey: string;
  asked: InputRound | null;
  inputResponses: Json | undefined;
}

/** Every agent shares the upstream's credential, so the upstream cannot tell whose a session is. */
function withUpstreamSession(
  context: CallerContext,
  upstream: McpUpstream,
  sent: Headers,
): { headers: Headers; cookie?: string } | Refusal {
  const sealed = sent.get(SESSION_HEADER);
  if (sealed === null) return { headers: sent };
  const session = unsealSession(context, upstream, sealed);
  if (session === null) {
    // The status on which a client opens a new session.
    const detail = "This agent has no such session here. Initialize a new one.";
    return protocolFault("invalidRequest", detail, { code: "forbidden", status: 404 });
  }
  const headers = new Headers(sent);
  headers.set(SESSION_HEADER, session.id);
  return { headers, cookie: session.cookie };
}

function judgedCall(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
  sent: Headers,
  asker: RpcAsker,
): Call | Refusal {
  const { requestState, inputResponses } = read.round;
  const marks = readMarks(sent);
  if (isRefusal(marks)) return marks;
  const state = requestState === undefined ? null : openState(context, upstream, requestState);
  if (isRefusal(state)) return state;
  const waiting = state?.kind === "waiting" ? state : null;
  const asked = state?.kind === "asked" ? state : null;
  if (asker.stateless) asker.keepWaiting = nextWait(context, upstream, (waiting?.rounds ?? 0) + 1);
  // A further round is no retry of the first.
  const { "idempotency-key": _, ...keyless } = read.request.passed;
  const id = read.message?.id;
  const meta = read.message?.method === undefined ? undefined : read.message.params?._meta;
  // A task's result is its call's stored reply.
  const getsTask =
    upstream.settings.keep_replies !== false &&
    asker.stateless &&
    asker.method === "tools/call" &&
    takesTasks(meta);
  if (getsTask) asker.task = taskMaker(context, upstream);
  return {
    ...marks,
    ...(getsTask && { run: "on_approval" }),
    wait: marks.wait || (getsTask ? 0 : (upstream.settings.hold ?? 0)),
    request: asked ? { ...read.request, passed: keyless } : read.request,
    actionId: waiting?.actionId ?? namedAction(marks, sent),
    continues: asked?.continuation,
    mcp: { id, meta, requestKey: requestKey(context, read, id), asked, inputResponses },
  };
}

export const mcp: Protocol = {
  async read(context, anyUpstream, sent, asker) {
    const upstream = asMcp(anyUpstream);
    const rpc: RpcAsker = { id: null, stateless: isStateless(sent.headers.get(VERSION_HEADER)) };
    asker.rpc = rpc;
    const session =
      originFault(upstream, sent.headers.get("origin"), context.origin) ??
      withUpstreamSession(context, upstream, sent.headers);
    const read = isRefusal(session)
      ? session
      : readMcpRequest(upstream, { ...sent, headers: session.headers });
    if (isRefusal(read)) {
      rpc.id = idOf(sent.body);
      return read;
    }
    if (!isRefusal(session) && session.cookie) read.request.passed.cookie = session.cookie;
    rpc.method = read.message?.method;
    if (rpc.method !== undefined) rpc.id = read.message?.id ?? null;
    const leak = presentedKeyLeak(read.request, sent.headers);
    if (leak) return leak;
    if (isJudged(rpc.method)) return judgedCall(context, upstream, read, sent.headers, rpc);
    const asked = read.message?.method === undefined ? null : read.message;
    if (asked && TASK_METHODS.includes(asked.method))
      return passTaskRequest(context, upstream, read, asked, sent.headers);
    const isListening = asked?.method === "subscriptions/listen";
    return passUnjudged(
      context,
      upstream,
      read,
      isListening ? ownSubscription(context, upstream, read, asked.params ?? {}) : {},
    );
  },
  describe: describeMcp,
  digest: mcpDigest,
  open: openMcp,
  word: mcpRefusalReply,
};
