import { ask, type CallerContext } from "../../context.ts";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { hashBytes } from "../../model/hash.ts";
import { isJsonObject, type JsonObject } from "../../model/json/value.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import { encodeHeader } from "../../model/mcp.ts";
import { logFault } from "../../runtime/log.ts";
import { keptReply, sealReply } from "../../upstream/kept-reply.ts";
import { earlierGuard, guardResult, withHiddenError } from "./guard.ts";
import { writeMessage } from "./message.ts";
import type { TaskEditor } from "./reply.ts";
import { endpointRequest, type McpRequest, type McpUpstream } from "./request.ts";
import { openTask, type ServerTask } from "./task-id.ts";
import type { Forwarding } from "./unjudged.ts";

/** What a task's status says of its call. One that was cancelled may have been done in part. */
function endingOf({ status, result }: JsonObject): ExecutionStatus | null {
  if (status === "completed") return isJsonObject(result) && result.isError !== true ? "succeeded" : "failed";
  if (status === "failed") return "failed";
  return status === "cancelled" ? "unknown" : null;
}

/** The call's attempt stays open while its task works. This keeps it open, or gives it its receipt. */
async function noteStatus(
  context: CallerContext,
  upstream: McpUpstream,
  { receiptId: id }: ServerTask,
  execution_status: ExecutionStatus | null,
  task: JsonObject,
): Promise<void> {
  const { shard } = context.caller;
  if (!execution_status) return ask(context, shard, "heartbeat", { id });
  const text = JSON.stringify({ jsonrpc: "2.0", id: 0, result: task.result, error: task.error });
  const keepFor = upstream.settings.keep_replies;
  const kept =
    task.status !== "cancelled" &&
    keptReply(200, new Headers({ "content-type": "application/json" }), Buffer.from(text));
  const reply = keepFor && kept ? { sealed: sealReply(context, id, kept), keepFor } : undefined;
  await ask(context, shard, "settle", {
    id,
    outcome: { execution_status, response_hash: hashBytes(text) },
    actionHash: null,
    reply,
    endsTask: true,
  });
}

/** Shows a client what a server says of the tasks that it named, each under the id that it knows, and of no other. */
export function taskEditor(
  context: CallerContext,
  upstream: McpUpstream,
  named: Map<string, ServerTask>,
): TaskEditor {
  return async (task) => {
    const [taskId, known] = [...named].find(([, one]) => one.taskId === task.taskId) ?? [];
    if (!taskId || !known) return null;
    const { result } = task;
    const guard = earlierGuard(context, known);
    const shown = isJsonObject(result)
      ? { ...task, result: await guardResult(guard, known.receiptId, result, context.origin) }
      : withHiddenError(guard, task);
    await noteStatus(context, upstream, known, endingOf(task), shown).catch((error) =>
      logFault("task", error),
    );
    return { ...shown, taskId };
  };
}

/** The message with other params, as it is sent on. */
export function withParams(
  { request, message }: McpRequest,
  upstream: McpUpstream,
  params: JsonObject,
): UpstreamRequest {
  const name = typeof params.taskId === "string" && { "mcp-name": encodeHeader(params.taskId) };
  return endpointRequest(
    upstream,
    "POST",
    { ...request.passed, ...name },
    writeMessage({ id: message?.id, method: String(message?.method), params }),
  );
}

/** A subscription, with only those tasks that are this agent's, under the server's ids. */
export function ownSubscription(
  context: CallerContext,
  upstream: McpUpstream,
  read: McpRequest,
  params: JsonObject,
): Forwarding {
  const { notifications } = params;
  if (!isJsonObject(notifications) || !Array.isArray(notifications.taskIds)) return {};
  const named = new Map<string, ServerTask>();
  for (const id of notifications.taskIds) {
    const task = openTask(context, upstream, id);
    if (task && "taskId" in task) named.set(String(id), task);
  }
  const taskIds = [...named.values()].map(({ taskId }) => taskId);
  return {
    request: withParams(read, upstream, { ...params, notifications: { ...notifications, taskIds } }),
    editTask: taskEditor(context, upstream, named),
    editTaskIds: (ids) => [...named].flatMap(([id, { taskId }]) => (ids.includes(taskId) ? [id] : [])),
  };
}
