import type { AdmittedCall } from "./admit.ts";
import type { Call } from "./call.ts";
import type { CallerContext } from "./context.ts";
import { isWrite } from "./model/kill.ts";
import type { ExecutionStatus } from "./model/ledger/receipt.ts";
import { destinationOf, httpOperation } from "./model/policy/destination.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { formatDuration } from "./model/time.ts";
import { replyJudge } from "./protocols/http/dialect.ts";
import { ReplyLinks } from "./protocols/http/reply-links.ts";
import { settle } from "./settle.ts";
import type { Outcome } from "./shard/settle.ts";
import { echoTest } from "./upstream/echoes.ts";
import { relayReply } from "./upstream/relay.ts";
import { replyHeaders, upstreamRequestId } from "./upstream/reply-headers.ts";
import { send } from "./upstream/send.ts";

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

/** Sends an admitted call, once, and settles it. It never throws: by now nothing may answer "not executed" by default. */
export async function dispatch(
  context: CallerContext,
  upstream: Upstream,
  call: Call,
  pass: AdmittedCall,
): Promise<Response | Refusal> {
  const { receiptId, approvers, judged } = pass;
  const { description } = judged;
  const { request } = call;
  const actionHash = judged.shape.seal(pass.allowance).hash;
  const end = (outcome: Outcome): Promise<void> => settle(context, { id: receiptId, outcome, actionHash });
  const timeout = new AbortController();
  const stopTimer = context.clock.after(upstream.settings.timeout, () => timeout.abort());
  let heard: Partial<Outcome> = {};
  try {
    const { caller } = context;
    const outbound = {
      isolate: context,
      upstream,
      request,
      description,
      agent: caller.id,
      actionHash,
      approvers,
      receiptId,
    };
    const signal = call.cancelled ? AbortSignal.any([timeout.signal, call.cancelled]) : timeout.signal;
    const sent = await send({ ...outbound, signal });
    if (isRefusal(sent)) {
      // Waited for, so that the grant is back before the agent can try again.
      await end({ execution_status: "not_executed", refusal: sent.refused });
      return { ...sent, receiptId };
    }
    const { response, secrets } = sent;
    const { status } = response;
    const statusText = echoTest(secrets)(response.statusText) ? "" : response.statusText;
    const { operation } = description.subjects[0];
    const { baseUrl } = destinationOf(upstream, operation);
    const links = new ReplyLinks(upstream, request, { baseUrl, origin: context.origin });
    const headers = replyHeaders(response.headers, secrets, receiptId, links);
    heard = { upstream_status: status, upstream_request_id: upstreamRequestId(headers) };
    const watcher = call.watch?.(response) ?? null;
    const urlMembers = httpOperation(upstream, operation)?.reply_urls ?? [];
    const { body, hash, verdict } = await relayReply(context, request.method === "HEAD" ? null : response, {
      status,
      headers,
      secrets,
      watcher,
      judge: replyJudge(upstream, description),
      edit: urlMembers.length > 0 ? (json) => links.members(json, urlMembers) : null,
      hangUp: () => timeout.abort(),
    });
    const writes = description.subjects.some(({ type }) => isWrite(type));
    const settled = hash.then((response_hash) => {
      const whole = response_hash !== null;
      return end({
        ...heard,
        response_hash,
        execution_status: watcher?.verdict(whole) ?? verdict ?? statusOf(status, writes, whole),
      });
    });
    context.waitUntil(settled);
    return new Response(body, { status, statusText, headers, encodeBody: "manual" });
  } catch {
    context.waitUntil(end({ ...heard, execution_status: "unknown", refusal: "outcome_unknown" }));
    return outcomeUnknown(upstream, timeout.signal.aborted, receiptId);
  } finally {
    stopTimer();
  }
}
