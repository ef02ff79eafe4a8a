import type { AdmittedCall } from "./admit.ts";
import type { CallerContext } from "./context.ts";
import { ActionShape } from "./model/action/action.ts";
import { isWrite } from "./model/kill.ts";
import type { ExecutionStatus } from "./model/ledger/receipt.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { formatDuration } from "./model/time.ts";
import type { Ending } from "./settle.ts";
import type { Outcome } from "./shard/settle.ts";
import { send } from "./upstream/adapter.ts";
import { isEventStream } from "./upstream/events.ts";
import { relayReply } from "./upstream/relay.ts";
import { replyHeaders, upstreamRequestId } from "./upstream/reply-headers.ts";
export interface Dispatched {
  reply: Response | Refusal;
  /** Still to come while the reply streams. */
  ending: Ending | Promise<Ending>;
}

function statusOf(status: number, writes: boolean, whole: boolean): ExecutionStatus {
  if (status >= 400 && status < 500) return "failed";
  if (!whole) return "unknown";
  if (status < 400) return "succeeded";
  return writes ? "unknown" : "failed";
}

function outcomeUnknown(upstream: Upstream, timedOut: boolean, receiptId: string): Refusal {
  const what = timedOut
    ? `did not answer within ${formatDuration(upstream.settings.timeout)}`
    : "gave no whole answer";
  const detail = `"${upstream.name}" ${what}. The call may have run: check before repeating it.`;
  return refuse("outcome_unknown", detail, { receiptId, status: timedOut ? 504 : 502 });
}

/** Sends an admitted call, once, and relays the reply. It never throws: a fault would be answered as "not executed". */
export async function dispatchCall(context: CallerContext, call: AdmittedCall): Promise<Dispatched> {
  const { upstream, description, admitted, receiptId, exchange } = call;
  const subject = description.subjects[admitted.subject] ?? call.subject;
  const shape = subject === call.subject ? call.shape : new ActionShape(description, subject);
  const actionHash = shape.seal(admitted.allowance).hash;
  const connection = new AbortController();
  const hangUp = (): void => connection.abort();
  const stopTimer = context.clock.after(upstream.settings.timeout, hangUp);
  let heard: Partial<Outcome> = {};
  try {
    const request = exchange.request(call);
    const sent = await send({
      isolate: context,
      upstream,
      request,
      description,
      agent: context.caller.id,
      actionHash,
      approvers: admitted.basis.approvals.map(({ approver }) => approver),
      receiptId,
      signal:
        exchange.onLeaving === "cancel"
          ? AbortSignal.any([connection.signal, context.signal])
          : connection.signal,
    });
    if (isRefusal(sent)) {
      const outcome = { execution_status: "not_executed", refusal: sent.refused } as const;
      return { reply: { ...sent, receiptId }, ending: { outcome, actionHash } };
    }
    const { status } = sent.response;
    const headers = replyHeaders(sent, exchange.links);
    headers.set("Countersign-Receipt", receiptId);
    heard = { upstream_status: status, upstream_request_id: upstreamRequestId(headers) };
    const reader = exchange.readReply(status, headers, call);
    const drains = exchange.onLeaving === "drain" || !isEventStream(headers);
    const { reply, hash } = await relayReply(context, sent, {
      method: request.method,
      headers,
      reader,
      drains,
      hangUp,
    });
    const writes = description.subjects.some(({ type }) => isWrite(type));
    const ending = hash.then((response_hash): Ending => {
      const execution_status = reader?.outcome() ?? statusOf(status, writes, response_hash !== null);
      return { outcome: { ...heard, response_hash, execution_status }, actionHash };
    });
    return { reply: isRefusal(reply) ? { ...reply, receiptId } : reply, ending };
  } catch {
    const outcome = { ...heard, execution_status: "unknown", refusal: "outcome_unknown" } as const;
    return {
      reply: outcomeUnknown(upstream, connection.signal.aborted, receiptId),
      ending: Promise.resolve({ outcome, actionHash }),
    };
  } finally {
    stopTimer();
  }
}
