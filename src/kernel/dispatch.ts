import type { AdmittedCall } from "./admit.ts";
import { ask, type CallerContext } from "./context.ts";
import { killFault, watchStream } from "./kill-checks.ts";
import { ActionShape, type Description, type UpstreamRequest } from "./model/action/action.ts";
import { isWrite } from "./model/kill.ts";
import type { ExecutionStatus } from "./model/ledger/receipt.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { formatDuration } from "./model/time.ts";
import { protocolOf } from "./protocols/protocol.ts";
import { every } from "./runtime/clock.ts";
import { log, logFault } from "./runtime/log.ts";
import type { Ending } from "./settle.ts";
import { type Outcome, SETTLE_WITHIN } from "./shard/settle.ts";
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

function actionHashOf({ admitted, description, shape, subject }: AdmittedCall, read: Description): string {
  const named = read.subjects[admitted.subject] ?? read.subjects[0];
  return (read === description && named === subject ? shape : new ActionShape(read, named)).seal(
    admitted.allowance,
  ).hash;
}

/** The hash of the action that a request is, as it leaves. The digest covers all that a description is made from. */
function derivedHash(
  { snapshot }: CallerContext,
  call: AdmittedCall,
  leaving: UpstreamRequest,
  grantedHash: string,
): string {
  const { upstream, description } = call;
  const protocol = protocolOf(upstream);
  const digest = protocol.digest(leaving);
  if (digest === description.digest) return grantedHash;
  log("request_altered", { receipt_id: call.receiptId });
  const read = protocol.describe(snapshot.policy, upstream, leaving);
  return actionHashOf(call, isRefusal(read) ? { ...description, digest } : read);
}

/** A slow upstream must not keep a parsed body in memory, where other agents' bodies need the space. */
function releaseValues({ memory }: CallerContext, { description, shape }: AdmittedCall): void {
  description.parameters.body = null;
  for (const { facts } of description.subjects) facts.body = null;
  shape.release();
  memory.releaseValues();
}

/** Sends an admitted call, once, and relays the reply. It never throws: a fault would be answered as "not executed". */
export async function dispatchCall(context: CallerContext, call: AdmittedCall): Promise<Dispatched> {
  const { upstream, description, admitted, receiptId, exchange } = call;
  const { clock } = context;
  const grantedHash = actionHashOf(call, description);
  let actionHash: string | null = null;
  const connection = new AbortController();
  const stopHeartbeat = every(clock, SETTLE_WITHIN / 3, () => {
    ask(context, context.caller.shard, "heartbeat", { id: receiptId }).catch((error) =>
      logFault("heartbeat", error),
    );
  });
  const hangUp = (): void => {
    stopHeartbeat();
    connection.abort();
  };
  const stopTimer = clock.after(upstream.settings.timeout, hangUp);
  let heard: Partial<Outcome> = {};
  try {
    const request = exchange.request(call);
    const sent = await send({
      isolate: context,
      upstream,
      request,
      description,
      agent: context.caller.id,
      actionHash: grantedHash,
      onLeaving(leaving) {
        actionHash = derivedHash(context, call, leaving, grantedHash);
        releaseValues(context, call);
      },
      approvers: admitted.basis.approvals.map(({ approver }) => approver),
      receiptId,
      signal:
        exchange.onLeaving === "cancel"
          ? AbortSignal.any([connection.signal, context.signal])
          : connection.signal,
    });
    if (isRefusal(sent)) {
      stopHeartbeat();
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
    const isEndless = request.method === "GET" && isEventStream(headers);
    const stopWatching =
      isEndless &&
      watchStream(context, upstream, (now) => killFault(now, upstream.name, description.subjects), hangUp);
    const ending = hash.then((response_hash): Ending => {
      stopHeartbeat();
      if (stopWatching) stopWatching();
      const execution_status = reader?.outcome() ?? statusOf(status, writes, response_hash !== null);
      return { outcome: { ...heard, response_hash, execution_status }, actionHash };
    });
    return { reply: isRefusal(reply) ? { ...reply, receiptId } : reply, ending };
  } catch {
    stopHeartbeat();
    const outcome = { ...heard, execution_status: "unknown", refusal: "outcome_unknown" } as const;
    return {
      reply: outcomeUnknown(upstream, connection.signal.aborted, receiptId),
      ending: Promise.resolve({ outcome, actionHash }),
    };
  } finally {
    stopTimer();
  }
}
