import { admitCall } from "./admit.ts";
import type { Call } from "./call.ts";
import { ask, type CallerContext, retryIfStale } from "./context.ts";
import { dispatch } from "./dispatch.ts";
import { inactivity } from "./identify.ts";
import type { Judging } from "./judge.ts";
import type { ReceiptDraft } from "./model/ledger/receipt.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { describeRequest, findUpstream } from "./protocols/describe.ts";
import { passMcp, type Turn } from "./protocols/mcp/pass.ts";
import { isMcp } from "./protocols/mcp/request.ts";
import { recordRefusal } from "./refusals.ts";

/** Reads a call under the visit's policy. A refusal comes back with its receipt. */
export async function describeCall(
  context: CallerContext,
  call: Call,
): Promise<{ upstream: Upstream; judging: Judging } | Refusal> {
  const { policy } = context.snapshot;
  const refused = (refusal: Refusal, facts: Partial<ReceiptDraft> = {}): Promise<Refusal> => {
    const { body, passed, ...request } = call.request;
    return recordRefusal(
      context,
      refusal,
      { ...facts, work_id: call.workId },
      { request, reason: call.reason },
    );
  };
  const upstream = inactivity(context, context.clock.now()) ?? findUpstream(policy, call.request.upstream);
  if (isRefusal(upstream)) return refused(upstream);
  const description = await describeRequest(policy, call.request);
  if (isRefusal(description)) return refused(description);
  const { operation } = description.subjects[0];
  const changed =
    isMcp(upstream) && context.toolGuards.map((guard) => guard.refusalOf(context, operation)).find(isRefusal);
  if (changed) return refused(changed, { operation, request_digest: description.digest });
  const judging = {
    policy,
    upstream: upstream.name,
    description,
    agent: context.caller,
    now: context.clock.now(),
  };
  return { upstream, judging };
}

async function passOnce(
  context: CallerContext,
  call: Call,
  turn: Turn | undefined,
): Promise<Response | Refusal> {
  const described = await describeCall(context, call);
  if (isRefusal(described)) return described;
  const { upstream, judging } = described;
  if (isMcp(upstream)) return passMcp(context, upstream, call, judging, turn);
  const pass = await admitCall(context, call, judging);
  return isRefusal(pass) ? pass : dispatch(context, upstream, call, pass);
}

/** True once the action is decided or killed. False if the time ran out, or the shard could not say. */
export function awaitDecision(
  context: CallerContext,
  shard: number,
  id: string,
  milliseconds: number,
): Promise<boolean> {
  return ask(context, shard, "awaitDecision", { id, milliseconds }).catch(() => false);
}

/**
 * The life of a call from its description on: the upstream's reply, or a refusal with its receipt.
 * Run it under `waitUntil`, so that a client who leaves cannot cut it off between admission and receipt.
 */
export async function passCall(context: CallerContext, call: Call, turn?: Turn): Promise<Response | Refusal> {
  const outcome = await passOnce(context, call, turn);
  const actionId =
    isRefusal(outcome) && outcome.refused === "approval_pending" ? outcome.actionId : undefined;
  if (!actionId || call.wait === 0) return outcome;
  const decided = await awaitDecision(context, context.caller.shard, actionId, call.wait);
  // Nothing runs for a client that has given up: it would never learn that it had.
  if (!decided || context.signal.aborted) return outcome;
  return retryIfStale(context, async (later) =>
    (await turn?.wasCancelled(later)) ? outcome : passOnce(later, { ...call, actionId }, turn),
  );
}
