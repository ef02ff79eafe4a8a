import type { UpstreamRequest } from "../core/action/action.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { presentedKeyLeak } from "../protocols/http/agent-credentials.ts";
import { closedRefusal } from "../state/shard/wording.ts";
import { findAction } from "./actions.ts";
import type { CallMarks } from "./call.ts";
import { withHeldRequest } from "./held-request.ts";
import { passCall } from "./pass.ts";
import type { Visit } from "./visit.ts";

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
  visit: Visit,
  id: string,
  marks: CallMarks,
  sent: Headers,
): Promise<Response | Refusal> {
  const found = await findAction(visit, id);
  if (isRefusal(found)) return found;
  const { action, payload } = found;
  if (!payload) {
    return action.status === "approved"
      ? refuse("token_void", "The action's request has been erased.")
      : closedRefusal(action);
  }
  return withHeldRequest(visit, { id, payload }, async (request) => {
    const leak = presentedKeyLeak(request, sent);
    if (leak) return leak;
    const passed = passedHeaders(request, action.count, sent);
    return passCall(visit, {
      ...marks,
      token: null,
      reason: action.reason,
      actionId: id,
      request: { ...request, passed },
    });
  });
}
