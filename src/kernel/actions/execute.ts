import type { CallMarks } from "../call.ts";
import type { CallerContext } from "../context.ts";
import type { UpstreamRequest } from "../model/action/action.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { passCall } from "../pipeline.ts";
import { presentedKeyLeak } from "../protocols/http/agent-credentials.ts";
import { closedRefusal } from "../shard/wording.ts";
import { findAction } from "./find.ts";
import { withHeldRequest } from "./held-request.ts";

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

/**
 * Sends an action's stored request. `sent` holds the headers of the request that asks for this: its
 * encodings are what the reply must come in, and its idempotency key is what a retry will carry.
 */
export async function executeAction(
  context: CallerContext,
  id: string,
  marks: CallMarks,
  sent: Headers,
): Promise<Response | Refusal> {
  const found = await findAction(context, id);
  if (isRefusal(found)) return found;
  const { action, payload } = found;
  if (!payload) {
    return action.status === "approved"
      ? refuse("token_void", "The action's request has been erased.")
      : closedRefusal(action);
  }
  return withHeldRequest(context, { id, payload }, async (request) => {
    const leak = presentedKeyLeak(request, sent);
    if (leak) return leak;
    const passed = passedHeaders(request, action.count, sent);
    return passCall(context, {
      ...marks,
      token: null,
      reason: action.reason,
      actionId: id,
      request: { ...request, passed },
    });
  });
}
