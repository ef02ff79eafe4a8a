import type { CallerContext } from "../../context.ts";
import type { ReplyGuard } from "../../facts/reply-guard.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import { MAX_REPLY_MESSAGE, type RequestId, SESSION_HEADER } from "../../model/mcp.ts";
import { asksToRepeat } from "../../model/outcome.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { isEventStream } from "../../upstream/events.ts";
import type { ReplyReader } from "../../upstream/relay.ts";
import { hasUnknownEncoding } from "../../upstream/reply-body.ts";
import { earlierGuard, guardResult, openGuardedId, withHidden, withHiddenError } from "./guard.ts";
import { shownTools } from "./listing.ts";
import { withoutTasks, withTasks } from "./meta.ts";
import { isAnswerTo, parseMessage } from "./replies.ts";
import type { McpUpstream } from "./request.ts";
import { sealSession } from "./seal.ts";

/** Gives what a client is shown of a task, or null if the task is not its own. */
export type TaskEditor = (task: JsonObject) => Promise<JsonObject | null>;

export type TaskIdsEditor = (ids: Json[]) => string[];

function withTaskIds(message: JsonObject, edit: TaskIdsEditor): JsonObject {
  const { params } = message;
  if (
    !isJsonObject(params) ||
    !isJsonObject(params.notifications) ||
    !Array.isArray(params.notifications.taskIds)
  )
    return message;
  const notifications = { ...params.notifications, taskIds: edit(params.notifications.taskIds) };
  return { ...message, params: { ...params, notifications } };
}

/** An admitted call, whose answer the reply should hold. */
interface AwaitedCall {
  /** As it was sent, and as its client knows it. */
  id: RequestId;
  clientId: RequestId;
  guard: ReplyGuard | null;
  editResult(result: JsonObject): Promise<JsonObject>;
}

/** Goes by a result's shape and not by the request, since a server can put any answer on any stream. */
async function shownResult(
  context: CallerContext,
  upstream: McpUpstream,
  given: JsonObject,
): Promise<JsonObject> {
  let result = given;
  if (Array.isArray(result.tools))
    result = { ...result, tools: await shownTools(context, upstream, result.tools) };
  if (isJsonObject(result.capabilities))
    result = {
      ...result,
      capabilities: ("protocolVersion" in result ? withoutTasks : withTasks)(result.capabilities),
    };
  // A shared cache would serve it to agents whose rules differ.
  return result.cacheScope === "public" ? { ...result, cacheScope: "private" } : result;
}

async function ownAnswer(call: AwaitedCall, message: JsonObject): Promise<JsonObject> {
  const answer = call.id === call.clientId ? message : { ...message, id: call.clientId };
  return isJsonObject(message.result)
    ? { ...answer, result: await call.editResult(message.result) }
    : withHiddenError(call.guard, answer);
}

/** The answer to a guarded call is guarded on whichever stream it comes. Null if it is another caller's. */
async function otherMessage(
  context: CallerContext,
  upstream: McpUpstream,
  message: JsonObject,
  ownGuard: ReplyGuard | null,
): Promise<JsonObject | null> {
  const earlier = "method" in message ? undefined : openGuardedId(context, upstream, message.id);
  if (earlier === null) return null;
  // A server that gets the id wrong is still answering this stream's call.
  if (!earlier)
    return ownGuard && isJsonObject(message.result)
      ? { ...message, result: withHidden(ownGuard, message.result, context.origin) }
      : withHiddenError(ownGuard, message);
  const guard = earlierGuard(context, earlier);
  const answer = { ...message, id: earlier.id };
  return isJsonObject(message.result)
    ? { ...answer, result: await guardResult(guard, earlier.receiptId, message.result, context.origin) }
    : withHiddenError(guard, answer);
}

/** A 401 would start the client's own sign-in at the upstream, and a redirect would lead it around the gateway. */
function rebuff({ name }: McpUpstream, status: number, isCall: boolean): Refusal | undefined {
  const isRedirect = status >= 300 && status < 400;
  if (!isRedirect && status !== 401) return undefined;
  const what = isRedirect
    ? "answers with a redirect. An admin must correct its url."
    : "does not accept the gateway's credential. An admin must renew it.";
  const detail = `The MCP server "${name}" ${what}`;
  if (!isCall) return refuse("unavailable", detail, { status: 502 });
  return isRedirect && !asksToRepeat(status)
    ? refuse("outcome_unknown", `The call was sent, and may have run. ${detail}`)
    : refuse("unavailable", `The call was sent, and turned away. ${detail}`, { status: 502, lead: "FAILED" });
}

export function unreadableAnswer({ name }: McpUpstream, isCall: boolean): Refusal {
  const detail = `The answer of "${name}" was cut short, in an unknown encoding, over ${MAX_REPLY_MESSAGE} characters or not JSON-RPC.`;
  return isCall
    ? refuse("outcome_unknown", `${detail} The call may have run: check before repeating it.`)
    : refuse("unavailable", detail, { status: 502 });
}

/** What a call's answer says of it. Null leaves it to the HTTP status. */
function outcomeOf(status: number, answer: JsonObject | null): ExecutionStatus | null {
  if (status >= 400) return null;
  if (status >= 300) return asksToRepeat(status) ? "failed" : "unknown";
  if (isJsonObject(answer?.result)) return answer.result.isError === true ? "failed" : "succeeded";
  return answer?.error === undefined ? "unknown" : "failed";
}

/** Reads every message of a server's reply. A client with a looser parser must not get what the gateway could not read. */
export function mcpReader(
  context: CallerContext,
  upstream: McpUpstream,
  status: number,
  headers: Headers,
  {
    call,
    editTask,
    editTaskIds,
    cookie,
  }: {
    call?: AwaitedCall;
    editTask?: TaskEditor;
    editTaskIds?: TaskIdsEditor;
    cookie?: string;
  },
): ReplyReader {
  const id = headers.get(SESSION_HEADER);
  if (id) headers.set(SESSION_HEADER, sealSession(context, upstream, { id, cookie }));
  for (const name of ["content-digest", "etag"]) headers.delete(name);
  const failure = unreadableAnswer(upstream, call !== undefined);
  let answer: JsonObject | null = null;
  let shownAnswer: string | null = null;
  return {
    mustRead: true,
    withheld:
      rebuff(upstream, status, call !== undefined) ?? (hasUnknownEncoding(headers) ? failure : undefined),
    unreadable: failure,
    async read(text) {
      const message = parseMessage(text);
      // An error goes back as it came: clients find a server's revision by it.
      const isExempt =
        !isEventStream(headers) && (status >= 400 || (!call && (text === "" || status === 202)));
      if (!message) return isExempt ? text : null;
      if (editTaskIds && message.method === "notifications/subscriptions/acknowledged")
        return JSON.stringify(withTaskIds(message, editTaskIds));
      const member = message.method === "notifications/tasks" ? "params" : "result";
      const task = message[member];
      if (isJsonObject(task) && (member === "params" || (editTask && "taskId" in task))) {
        const own = await editTask?.(task);
        return own ? JSON.stringify({ ...message, [member]: own }) : null;
      }
      const isOwn = call !== undefined && isAnswerTo(call.id, message);
      const edited = await (isOwn
        ? ownAnswer(call, message)
        : otherMessage(context, upstream, message, call?.guard ?? null));
      if (!edited) return null;
      const result = isJsonObject(edited.result)
        ? await shownResult(context, upstream, edited.result)
        : edited.result;
      const isUnchanged =
        result === message.result && edited.error === message.error && edited.id === message.id;
      const shown = isUnchanged ? text : JSON.stringify({ ...edited, result });
      if (isOwn && !answer) [answer, shownAnswer] = [message, shown];
      return shown;
    },
    answer: () => shownAnswer,
    goesOn: () => isJsonObject(answer?.result) && answer.result.resultType === "task",
    outcome: () => outcomeOf(status, answer),
  };
}
