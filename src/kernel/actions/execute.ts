import { type CallMarks, type Collection, NO_MARKS } from "../call.ts";
import { type CallerContext, faultRefusal, retryIfStale } from "../context.ts";
import type { UpstreamRequest } from "../model/action/action.ts";
import { isRefusal, type Refusal } from "../model/refusal.ts";
import { runCall } from "../pipeline.ts";
import { presentedKeyLeak } from "../protocols/http/agent-credentials.ts";
import { unchecked } from "../refusals.ts";
import { type FoundAction, findAction } from "./find.ts";
import { requestToSend } from "./held-request.ts";

/** The stored headers, with those of the request that asks for this execution. */
function passedHeaders(request: UpstreamRequest, count: number, sent: Headers): Record<string, string> {
  const { "accept-encoding": _, "idempotency-key": stored, ...kept } = request.passed;
  // One stored key for several executions would make the upstream run only the first.
  const key = sent.get("idempotency-key") ?? (count === 1 ? stored : null);
  const encodings = sent.get("accept-encoding");
  return {
    ...kept,
    ...(key && { "idempotency-key": key }),
    ...(encodings && { "accept-encoding": encodings }),
  };
}

/** A refusal from before admission knows nothing of the action, and would say that it has not run. */
async function withOutcome(
  request: CallerContext,
  id: string,
  reply: Response | Refusal,
  applies: (found: FoundAction, refusal: Refusal) => boolean,
): Promise<Response | Refusal> {
  if (!isRefusal(reply) || reply.earlier) return reply;
  // The call itself may have raised the epoch, as when it finds a pinned tool changed.
  const found = await retryIfStale(request, (now) => findAction(now, id));
  return isRefusal(found) || !found.outcome || !applies(found, reply)
    ? reply
    : { ...reply, earlier: found.outcome };
}

/** With a use left, a refusal is of a further execution. */
function isSpentBefore({ action, outcome }: FoundAction, { receiptId }: Refusal): boolean {
  return action.status === "executed" && outcome?.receipt_id !== receiptId;
}

/**
 * Sends an action's stored request. `sent` holds the headers of the request that asks for this: its
 * encodings are what the reply must come in, and its idempotency key is what a retry will carry.
 */
export function executeAction(
  request: CallerContext,
  id: string,
  marks: CallMarks,
  sent: Headers,
): Promise<Response | Refusal> {
  return runCall(request, {
    credentials: request.credentials,
    async read(context) {
      const stored = await requestToSend(context, id);
      if (isRefusal(stored)) return stored;
      const { count, reason } = stored.action;
      const passed = passedHeaders(stored.request, count, sent);
      const call = { ...marks, token: null, reason, actionId: id, request: { ...stored.request, passed } };
      return presentedKeyLeak(stored.request, sent) ?? call;
    },
  })
    .then((reply) => withOutcome(request, id, reply, isSpentBefore))
    .catch((error): Refusal => unchecked(request, faultRefusal("execute", error)));
}

/** The upstream's stored reply to an action. It is judged as the call is, so a kill or a BLOCK withholds it. */
export async function storedReply(
  request: CallerContext,
  id: string,
  wait: number,
  collects: Collection = "reply",
): Promise<Response | Refusal> {
  const reply = await runCall(request, {
    credentials: request.credentials,
    async read(context) {
      const stored = await requestToSend(context, id);
      return isRefusal(stored)
        ? stored
        : { ...NO_MARKS, wait, actionId: id, collects, request: stored.request };
    },
  });
  return withOutcome(request, id, reply, () => true);
}
