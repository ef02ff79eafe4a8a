import { actionHashOf, derivedHash } from "./action-hash.ts";
import type { AdmittedCall } from "./admit.ts";
import { IDEMPOTENCY_HEADER } from "./call.ts";
import { ask, type CallerContext } from "./context.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { formatDuration, SECOND } from "./model/time.ts";
import { receive } from "./receive.ts";
import { every } from "./runtime/clock.ts";
import { logFault } from "./runtime/log.ts";
import type { Ending } from "./settle.ts";
import { type Outcome, SETTLE_WITHIN } from "./shard/settle.ts";
import { send } from "./upstream/adapter.ts";
import { replyHeaders, upstreamRequestId } from "./upstream/reply-headers.ts";
export interface Dispatched {
  reply: Response | Refusal;
  /** Still to come while the reply streams. */
  ending: Ending | Promise<Ending>;
}

function outcomeUnknown({ upstream, admitted, receiptId }: AdmittedCall, timedOut: boolean): Refusal {
  const what = timedOut
    ? `did not answer within ${formatDuration(upstream.settings.timeout)}`
    : "gave no whole answer";
  const next = admitted.isResendable
    ? "Send the very same request again, with the same Idempotency-Key if it had one: it will not run twice"
    : "check before repeating it";
  const detail = `"${upstream.name}" ${what}. The call may have run${admitted.isResendable ? "." : ":"} ${next}.`;
  return refuse("outcome_unknown", detail, {
    receiptId,
    status: timedOut ? 504 : 502,
    ...(admitted.isResendable && { retryable: true }),
  });
}

/** A slow upstream must not keep a parsed body in memory, where other agents' bodies need the space. */
function releaseValues({ memory }: CallerContext, { description, shape }: AdmittedCall): void {
  description.parameters.body = null;
  for (const { facts } of description.subjects) facts.body = null;
  shape.release();
  memory.releaseValues();
}

/** Tells the shard that the call is still running: often, if a retry or a rule may be waiting to learn that it is not. */
function startHeartbeat(context: CallerContext, { admitted, receiptId, exchange }: AdmittedCall): () => void {
  return every(
    context.clock,
    admitted.isRetriable || exchange.guard?.remembers ? 3 * SECOND : SETTLE_WITHIN / 3,
    () => {
      ask(context, context.caller.shard, "heartbeat", { id: receiptId }).catch((error) =>
        logFault("heartbeat", error),
      );
    },
  );
}

/** Sends an admitted call, once, and relays the reply. It never throws: a fault would be answered as "not executed". */
export async function dispatchCall(context: CallerContext, call: AdmittedCall): Promise<Dispatched> {
  const { upstream, description, admitted, receiptId, exchange } = call;
  const grantedHash = actionHashOf(call, description);
  const connection = new AbortController();
  const stopHeartbeat = startHeartbeat(context, call);
  const hangUp = (): void => {
    stopHeartbeat();
    connection.abort();
  };
  const stopTimer = context.clock.after(upstream.settings.timeout, hangUp);
  const refused = (refusal: Refusal): Refusal => ({ ...refusal, receiptId, earlier: admitted.earlier });
  let actionHash: string | null = null;
  let heard: Partial<Outcome> = {};
  try {
    const request = exchange.request(call);
    const sent = await send({
      context,
      upstream,
      request: admitted.key
        ? { ...request, passed: { ...request.passed, [IDEMPOTENCY_HEADER]: admitted.key } }
        : request,
      description,
      agent: context.caller.id,
      account: call.account?.id,
      actionHash: grantedHash,
      approvers: admitted.basis.approvals.map(({ approver }) => approver),
      receiptId,
      onLeaving(leaving) {
        actionHash = derivedHash(context, call, leaving, grantedHash);
        // What it remembers may be worked out from its request.
        if (!exchange.guard?.remembers) releaseValues(context, call);
      },
      signal:
        exchange.onLeaving === "cancel"
          ? AbortSignal.any([connection.signal, context.signal])
          : connection.signal,
    });
    if (isRefusal(sent)) {
      stopHeartbeat();
      return {
        reply: refused(sent),
        ending: { outcome: { execution_status: "not_executed", refusal: sent.refused }, actionHash },
      };
    }
    const headers = replyHeaders(sent, exchange.links);
    headers.set("Countersign-Receipt", receiptId);
    heard = { upstream_status: sent.response.status, upstream_request_id: upstreamRequestId(headers) };
    if (sent.rejection) {
      stopHeartbeat();
      await sent.response.body?.cancel();
      const outcome = { ...heard, execution_status: "failed", refusal: sent.rejection.refused } as const;
      return {
        reply: refused(sent.rejection),
        ending: { outcome, actionHash, unread: sent.response.status === 401 && !call.call.continues },
      };
    }
    const { reply, ending } = await receive(context, call, sent, headers, hangUp);
    return {
      reply: isRefusal(reply) ? refused(reply) : reply,
      ending: ending
        .finally(stopHeartbeat)
        .then((known) => ({ ...known, outcome: { ...heard, ...known.outcome }, actionHash })),
    };
  } catch {
    stopHeartbeat();
    const outcome = { ...heard, execution_status: "unknown", refusal: "outcome_unknown" } as const;
    return {
      reply: outcomeUnknown(call, connection.signal.aborted),
      ending: Promise.resolve({ outcome, actionHash }),
    };
  } finally {
    stopTimer();
  }
}
