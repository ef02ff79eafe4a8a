import { executeAction, storedReply } from "../../actions/execute.ts";
import { type FoundAction, findAction } from "../../actions/find.ts";
import { requestToSend } from "../../actions/held-request.ts";
import { IDEMPOTENCY_HEADER, NO_MARKS } from "../../call.ts";
import { ask, type CallerContext } from "../../context.ts";
import { findReceipt } from "../../ledger/receipts.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import { TASKS_EXTENSION } from "../../model/mcp.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, type RefusalCode, refuse } from "../../model/refusal.ts";
import { runCall } from "../../pipeline.ts";
import { CANCELLED_BY_AGENT } from "../../shard/approvals.ts";
import { closedRefusal } from "../../shard/wording.ts";
import { approvalUrl } from "../links.ts";
import { protocolFault } from "./faults.ts";
import type { ClientRequest } from "./message.ts";
import { takesTasks } from "./meta.ts";
import { toolError } from "./refusal-reply.ts";
import { parseMessage } from "./replies.ts";
import { asMcp, type McpRequest } from "./request.ts";
import { openState } from "./rounds.ts";
import { taskEditor, withParams } from "./server-tasks.ts";
import { openTask, type ServerTask, taskFields } from "./task-id.ts";
import { passUnjudged } from "./unjudged.ts";

export const NO_SUCH_TASK = protocolFault("invalidParams", "This agent has no such task here.", {
  status: 200,
});

const PASSING: RefusalCode[] = [
  "unavailable",
  "rate_limited",
  "conflict",
  "approval_pending",
  "token_not_yet_valid",
];
/** The call was sent and its reply is not kept. Any other refusal, such as a kill, fails the poll and does not end the task. */
const FINAL: RefusalCode[] = ["already_executed", "outcome_unknown", "token_spent"];

/** One request about a task, under the id that the client knows. */
interface TaskRequest {
  context: CallerContext;
  upstream: Upstream;
  read: McpRequest;
  /** As the client sent them. */
  headers: Headers;
  method: string;
  params: JsonObject;
  taskId: string;
  /** For an HTTP operation that is offered as a tool: makes a result of its reply. */
  resultOf?(reply: Response, action: FoundAction["action"]): Promise<JsonObject>;
}

function answer({ read }: TaskRequest, result: JsonObject = {}): Response {
  return Response.json({
    jsonrpc: "2.0",
    id: read.message?.id,
    result: { ...result, resultType: "complete" },
  });
}

function forward(
  { context, upstream, read, method, params, taskId }: TaskRequest,
  task: ServerTask,
): Promise<Response | Refusal> {
  const server = asMcp(upstream);
  // Cancelling only ends work, which no kill should prevent. An update may be what lets a write go on.
  const type = method === "tasks/get" ? "read" : task.type;
  return passUnjudged(context, server, read, {
    request: withParams(read, server, { ...params, taskId: task.taskId }),
    subjects: method === "tasks/cancel" ? [] : [{ operation: task.operation, type }],
    editTask: taskEditor(context, server, new Map([[taskId, task]])),
  });
}

/** A refusal is a tool's error, as it is without a task. */
function refusedTask({ context }: TaskRequest, refusal: Refusal): JsonObject {
  return { status: "completed", result: toolError(refusal, context.origin, true) };
}

/** The message that the action's call was answered with, or how its task stands without one. */
async function outcomeOfAction(
  asked: TaskRequest,
  { action }: FoundAction,
): Promise<{ message: JsonObject } | { state: JsonObject } | Refusal> {
  const { context, method } = asked;
  if (action.status === "pending")
    return {
      state: {
        status: "working",
        statusMessage: `Waiting for approval: ${approvalUrl(context.origin, action.id)}`,
      },
    };
  if (action.voidCause === CANCELLED_BY_AGENT) return { state: { status: "cancelled" } };
  if (action.uses === 0 && action.status !== "approved")
    return { state: refusedTask(asked, closedRefusal(action)) };
  // The call joined an action that was opened without a task, and that does not run by itself.
  const mustExecute = action.status === "approved" && !action.run;
  const sent = mustExecute ? await executeAction(context, action.id, NO_MARKS, asked.headers) : null;
  if (sent instanceof Response) await sent.body?.pipeTo(new WritableStream());
  // Another poll may have sent it first.
  const reply =
    isRefusal(sent) && !sent.earlier
      ? sent
      : await storedReply(context, action.id, 0, method === "tasks/cancel" ? "cancel" : "poll");
  if (isRefusal(reply)) {
    if (reply.retryable || PASSING.includes(reply.refused)) return { state: { status: "working" } };
    return FINAL.includes(reply.refused) ? { state: refusedTask(asked, reply) } : reply;
  }
  if (asked.resultOf) return { message: { result: await asked.resultOf(reply, action) } };
  const error = { code: -32603, message: `The MCP server answered with HTTP ${reply.status} and no result.` };
  return { message: parseMessage(await reply.text()) ?? { error } };
}

/** Sends the next round of a call that ran by itself and was asked for input. */
async function answerInput(
  asked: TaskRequest,
  actionId: string,
  requestState: Json | undefined,
): Promise<Response | Refusal> {
  const { context, upstream, params } = asked;
  const round = openState(context, upstream, requestState ?? null);
  if (isRefusal(round) || round.kind !== "asked") return NO_SUCH_TASK;
  const mcp = {
    id: asked.read.message?.id,
    meta: params._meta,
    requestKey: "",
    asked: round,
    inputResponses: params.inputResponses,
  };
  const reply = await runCall(context, {
    credentials: context.credentials,
    async read(now) {
      const stored = await requestToSend(now, actionId);
      if (isRefusal(stored)) return stored;
      const { [IDEMPOTENCY_HEADER]: _, ...passed } = stored.request.passed;
      return { ...NO_MARKS, request: { ...stored.request, passed }, continues: round.continuation, mcp };
    },
  });
  if (isRefusal(reply)) return reply;
  await reply.body?.pipeTo(new WritableStream());
  // The next poll must find this round's reply.
  await findReceipt(context, reply.headers.get("Countersign-Receipt") ?? "");
  return answer(asked);
}

/** The gateway's own task: a call that waits for people, runs by itself, and may become a task of its server. */
async function answerForAction(asked: TaskRequest, actionId: string): Promise<Response | Refusal> {
  const { context, upstream, method, taskId } = asked;
  const { id: agent, shard } = context.caller;
  const cancellation = { id: actionId, agent, session: context.session?.id };
  if (method === "tasks/cancel" && !isRefusal(await ask(context, shard, "cancel", cancellation)))
    return answer(asked);
  const found = await findAction(context, actionId);
  if (isRefusal(found)) return NO_SUCH_TASK;
  const known = await outcomeOfAction(asked, found);
  // An earlier round that only asked a question "succeeded", which says nothing of this input.
  if (isRefusal(known))
    return method === "tasks/update" ? { ...known, earlier: undefined, lead: "NOT SENT" } : known;
  const { result, error } = "message" in known ? known.message : {};
  const next = isJsonObject(result) ? result : {};
  const inner = next.resultType === "task" ? openTask(context, upstream, next.taskId) : null;
  if (inner && "taskId" in inner) return forward(asked, inner);
  const needsInput = next.resultType === "input_required";
  if (method === "tasks/update" && needsInput) return answerInput(asked, actionId, next.requestState);
  const state = needsInput && openState(context, upstream, next.requestState ?? null);
  const round = state && !isRefusal(state) && state.kind === "asked" && state.continuation;
  if (method === "tasks/cancel" && round)
    await ask(context, shard, "cancel", { ...cancellation, round: { iss: round.iss, jti: round.jti } });
  if (method !== "tasks/get") return answer(asked);

  const fields = taskFields(taskId, found.action.createdAt, context.clock.now());
  if ("state" in known) return answer(asked, { ...fields, ...known.state });
  if (round && context.clock.now() >= round.endsAt)
    return answer(asked, {
      ...fields,
      ...refusedTask(
        asked,
        refuse("token_expired", "The server's question was not answered in time. Start the call again."),
      ),
    });
  if (needsInput)
    return answer(asked, { ...fields, status: "input_required", inputRequests: next.inputRequests ?? {} });
  return answer(asked, {
    ...fields,
    ...(result ? { status: "completed", result } : { status: "failed", error: error ?? null }),
  });
}

export async function passTaskRequest(
  context: CallerContext,
  upstream: Upstream,
  read: McpRequest,
  { method, params = {} }: ClientRequest,
  headers: Headers,
  resultOf?: TaskRequest["resultOf"],
): Promise<Response | Refusal> {
  if (!takesTasks(params._meta)) {
    const fault = protocolFault(
      "missingCapability",
      `${method} needs the client capability ${TASKS_EXTENSION}.`,
    );
    return {
      ...fault,
      facts: { ...fault.facts, requiredCapabilities: { extensions: { [TASKS_EXTENSION]: {} } } },
    };
  }
  const stray = Object.keys(params).find((key) => key !== "taskId" && key.toLowerCase() === "taskid");
  const task = stray ? null : openTask(context, upstream, params.taskId);
  if (!task) return NO_SUCH_TASK;
  const asked = { context, upstream, read, headers, method, params, taskId: String(params.taskId), resultOf };
  return "actionId" in task ? answerForAction(asked, task.actionId) : forward(asked, task);
}
