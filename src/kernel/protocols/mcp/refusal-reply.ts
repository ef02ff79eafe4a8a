import type { RequestId } from "../../model/mcp.ts";
import { type Refusal, type RefusalCode, refusalStatus } from "../../model/refusal.ts";
import { refusalError, refusalHeaders } from "../http/refusal-reply.ts";

/** What the answer to a message depends on, as far as the message could be read. */
export interface Asker {
  id: RequestId | null;
  method: string | undefined;
  stateless: boolean;
  /** The gateway's own. */
  origin: string;
}

/** A model sees only a result's text, so that says what to do next. */
const NEXT_STEPS: Partial<Record<RefusalCode, string>> = {
  approval_pending:
    "Tell the user that the call is waiting, and give them that link. Once it is approved, call this tool again with exactly the same arguments; other arguments need another approval.",
  policy_blocked: "The same call will be refused again. Do not work around the rule: tell the user.",
  approval_denied: "Do not work around the denial: tell the user.",
  budget_exceeded: "Do not split the call or work around the budget: tell the user.",
  killed: "Stop, and tell the user.",
  bad_request: "Correct the call and send it again.",
  ambiguous_request: "Correct the call and send it again.",
};

function answer(refusal: Refusal, { id }: Asker, member: object, status: number): Response {
  const body = JSON.stringify({ jsonrpc: "2.0", id, ...member });
  return new Response(body, { status, headers: refusalHeaders(refusal) });
}

/**
 * Answers in band where it can, since a client ends its session or hides the text on an HTTP error.
 * The result has no `structuredContent`, which clients check against the tool's own schema.
 */
export function mcpRefusalReply(refusal: Refusal, asker: Asker): Response {
  const { message, ...data } = refusalError(refusal, asker.origin);
  const status = refusalStatus(refusal);
  const rpcCode = refusal.facts?.rpc_code;
  if (rpcCode !== undefined || asker.id === null || asker.method !== "tools/call") {
    // JSON-RPC reserves the codes near -32000, so the gateway's own are its HTTP statuses.
    const error = { code: rpcCode ?? status, message, data };
    return answer(refusal, asker, { error }, rpcCode !== undefined || asker.id === null ? status : 200);
  }
  const text = [message, NEXT_STEPS[refusal.refused]].filter(Boolean).join("\n");
  const result = {
    ...(asker.stateless && { resultType: "complete" }),
    isError: true,
    content: [{ type: "text", text }],
    _meta: { "countersign/refusal": data },
  };
  return answer(refusal, asker, { result }, 200);
}

/** Makes a stateless client send the call again by itself, with no word to its model. */
export function keepWaitingReply(pending: Refusal, asker: Asker, requestState: string): Response {
  return answer(pending, asker, { result: { resultType: "input_required", requestState } }, 200);
}
