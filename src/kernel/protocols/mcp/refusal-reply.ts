import { isJsonObject, type JsonObject } from "../../model/json/value.ts";
import { asksOfTask, type RequestId } from "../../model/mcp.ts";
import { type Refusal, type RefusalCode, refusalStatus, unanswered } from "../../model/refusal.ts";
import { refusalError, refusalHeaders } from "../http/refusal-reply.ts";
import { approvalUrl } from "../links.ts";
import type { Asker } from "../protocol.ts";

/** What the answer to a message depends on, as far as the message could be read. */
export interface RpcAsker {
  id: RequestId | null;
  method?: string;
  stateless: boolean;
  /** Gives the `requestState` with which the client sends a waiting call again by itself, with no word to its model. */
  keepWaiting?(actionId: string): string;
  /** Gives the task that stands for a waiting call, if the client takes one. */
  task?(actionId: string): JsonObject;
}

/** A model sees only a result's text, so that says what to do next. */
const NEXT_STEPS: Partial<Record<RefusalCode, string>> = {
  approval_pending:
    "Tell the user that the call is waiting, and give them that link. Once it is approved, call this tool again with exactly the same arguments; other arguments need another approval.",
  policy_blocked: "The same call will be refused again. Do not work around the rule: tell the user.",
  approval_denied: "Do not work around the denial: tell the user.",
  budget_exceeded: "Do not split the call or work around the budget: tell the user.",
  connection_required:
    "Give the user that link, and call this tool again once they have connected their account.",
  killed: "Stop, and tell the user.",
  bad_request: "Correct the call and send it again.",
  ambiguous_request: "Correct the call and send it again.",
};

function answer(refusal: Refusal, { id }: RpcAsker, member: object, status: number): Response {
  const body = JSON.stringify({ jsonrpc: "2.0", id, ...member });
  return new Response(body, { status, headers: refusalHeaders(refusal) });
}

/**
 * Answers in band where it can, since a client ends its session or hides the text on an HTTP error.
 */
export function mcpRefusalReply(
  refusal: Refusal,
  { origin, rpc: asker = { id: null, stateless: false } }: Asker,
): Response {
  const waiting = refusal.refused === "approval_pending" && refusal.actionId;
  const task = waiting && asker.task?.(waiting);
  if (task)
    return answer(
      refusal,
      asker,
      {
        result: {
          ...task,
          resultType: "task",
          status: "working",
          statusMessage: `Waiting for approval: ${approvalUrl(origin, waiting)}`,
        },
      },
      200,
    );
  const requestState = waiting && asker.keepWaiting?.(waiting);
  if (requestState)
    return answer(refusal, asker, { result: { resultType: "input_required", requestState } }, 200);
  const rpcCode = refusal.facts?.rpc_code;
  const isUnanswered = rpcCode === undefined && asksOfTask(asker.method);
  const { message, ...data } = refusalError(isUnanswered ? unanswered(refusal) : refusal, origin);
  const status = refusalStatus(refusal);
  // Only a 401 makes a host refresh its token or sign in again.
  const isHttpError = rpcCode !== undefined || asker.id === null || status === 401;
  if (isHttpError || asker.method !== "tools/call") {
    // JSON-RPC reserves the codes near -32000, so the gateway's own are its HTTP statuses.
    const error = { code: rpcCode ?? status, message, data };
    return answer(refusal, asker, { error }, isHttpError ? status : 200);
  }
  return answer(refusal, asker, { result: toolError(refusal, origin, asker.stateless) }, 200);
}

/** It has no `structuredContent`, which clients check against the tool's own schema. */
export function toolError(refusal: Refusal, origin: string, stateless: boolean): JsonObject {
  const { message, ...data } = refusalError(refusal, origin);
  const text = [message, NEXT_STEPS[refusal.refused]].filter(Boolean).join("\n");
  return {
    ...(stateless && { resultType: "complete" }),
    isError: true,
    content: [{ type: "text", text }],
    _meta: { "countersign/refusal": data },
  };
}

export function isRefusalResult({ _meta, isError }: JsonObject): boolean {
  return isError === true && isJsonObject(_meta) && "countersign/refusal" in _meta;
}
