import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../kernel/model/time.ts";
import { actionPath, type GatewayConnection, receiptPath } from "./connection.ts";
import { CountersignError, errorOf } from "./refusal-error.ts";
import { plainRequest } from "./request.ts";
import type { ExecutionStatus, ProposedRequest, Receipt, ToolCall, WaitOptions } from "./types.ts";
import { fetchAction, pollAction, pollReply } from "./waiting.ts";

/** As many as the services' own SDKs make. */
const RETRIES = 2;
/** An approved call is about to end, so it is worth this wait however short the wait for people is. */
const RUN_TIMEOUT = MINUTE;

const NO_ANSWER: ToolCall = {
  status: "unknown",
  text: "OUTCOME UNKNOWN: No whole answer came from the gateway. The call may have run, or may yet run, so do not repeat it.",
  actionId: null,
};

const STATUS_OF_REFUSAL: Record<string, ToolCall["status"]> = {
  already_executed: "succeeded",
  outcome_unknown: "unknown",
  // The gateway could not look for an earlier attempt.
  unavailable: "unknown",
};

function refused({ code, message, actionId, earlierAttempt }: CountersignError): ToolCall {
  const ended = earlierAttempt?.execution_status ?? STATUS_OF_REFUSAL[code ?? ""] ?? "not_executed";
  return { status: code === "approval_pending" ? "pending" : ended, text: message, actionId };
}

/** The receipt has the last word: a 200 can be a failure, and a 400 after a lost reply settles nothing. */
async function answered(
  connection: GatewayConnection,
  reply: Response,
  actionId: string | null,
): Promise<ToolCall> {
  const receiptId = reply.headers.get("countersign-receipt");
  const body = await reply.text();
  if (!receiptId) return { ...NO_ANSWER, actionId };
  const status = await connection.api<Receipt>("GET", receiptPath(receiptId)).then(
    (receipt) => receipt.execution_status,
    (): ExecutionStatus => (reply.ok ? "succeeded" : "unknown"),
  );
  const answer = `The upstream answered ${reply.status}. ${body}`.trim();
  if (status === "succeeded") return { status, text: (reply.ok && body) || answer, actionId };
  const lead = status === "unknown" ? "OUTCOME UNKNOWN: The call may have run." : "NOT EXECUTED:";
  return { status, text: `${lead} ${answer}`, actionId };
}

/** Sends it again only where the gateway says that this is safe. */
async function settle(
  connection: GatewayConnection,
  send: () => Promise<Response>,
  actionId: string | null,
  signal: AbortSignal | undefined,
): Promise<ToolCall> {
  try {
    for (let retries = 0; ; retries++) {
      const reply = await send();
      if (!reply.headers.has("countersign-refusal")) return await answered(connection, reply, actionId);
      const error = await errorOf(reply);
      if (!error.retryable || retries === RETRIES) return refused(error);
      await sleep(SECOND, null, { signal });
    }
  } catch (error) {
    if (signal?.aborted) throw error;
    // A framework would show the model "fetch failed", and the model would make the call again under a new id.
    return { ...NO_ANSWER, actionId };
  }
}

export async function startCall(
  connection: GatewayConnection,
  id: string,
  asked: ProposedRequest,
  signal: AbortSignal | undefined,
): Promise<ToolCall> {
  if (typeof id !== "string" || !/^[!-~]{1,200}$/.test(id))
    throw new TypeError("NOT EXECUTED: A call's id is 1 to 200 characters of ASCII, with no spaces.");
  const { upstream, method, path, query, body, ...plain } = plainRequest(asked);
  const base = connection.baseUrl(encodeURIComponent(upstream));
  const url = new URL(base + path);
  // A model's arguments may be part of the path.
  if (!path.startsWith("/") || /[?#\\]|\/(\.|%2e){1,2}(\/|$)|\p{Cc}| $/iu.test(path))
    throw new TypeError(`NOT EXECUTED: ${JSON.stringify(path)} is not a plain path. Encode its parts.`);
  url.search = query;
  const marks = { "countersign-intent": id, "countersign-run": "on-approval" };
  const headers = { "idempotency-key": id, ...plain.headers, ...marks };
  const request = new Request(url, { method, headers, body, signal, redirect: "manual" });
  return settle(connection, () => connection.send(new Request(request.clone(), { signal })), null, signal);
}

export async function resumeCall(
  connection: GatewayConnection,
  call: ToolCall,
  { timeout = 0, signal }: WaitOptions,
): Promise<ToolCall> {
  const { actionId } = call;
  if (call.status !== "pending" || !actionId) return call;
  const action = await pollAction(connection, actionId, { timeout, signal });
  if (action.status === "pending") return call;

  let ended: ToolCall;
  try {
    const reply = await pollReply(connection, actionId, { timeout: RUN_TIMEOUT, signal });
    ended = await answered(connection, reply, actionId);
  } catch (error) {
    if (!(error instanceof CountersignError)) throw error;
    const { status, outcome, void_cause } = await fetchAction(connection, actionId, { signal });
    if (status === "pending" || status === "approved" || error.retryable) return call;
    if (error.earlierAttempt || error.actionId) ended = refused(error);
    else if (status === "executed" || outcome) throw error;
    else {
      // A kill or a BLOCK answers before the action does.
      const text = `NOT EXECUTED: The action is ${status}${void_cause ? ` because ${void_cause}` : ""}.`;
      ended = { status: "not_executed", text, actionId };
    }
  }
  if (ended.status !== "unknown") return ended;

  // The gateway sends it again only if its upstream deduplicates.
  const execute = (): Promise<Response> =>
    connection.call("POST", `${actionPath(actionId)}/execute`, { signal });
  const again = await settle(connection, execute, actionId, signal);
  return again.status === "succeeded" ? again : ended;
}
