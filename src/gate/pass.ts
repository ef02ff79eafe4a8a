import type { ReceiptDraft } from "../core/ledger/receipt.ts";
import type { Upstream } from "../core/policy/upstream.ts";
import { isRefusal, type Refusal } from "../core/refusal.ts";
import { describeRequest, findUpstream } from "../protocols/describe.ts";
import { isMcp } from "../protocols/mcp/request.ts";
import { admitCall } from "./admit.ts";
import type { Call } from "./call.ts";
import { dispatch } from "./dispatch.ts";
import { inactivity } from "./identify.ts";
import type { Judging } from "./judge.ts";
import { passMcp, type Turn } from "./mcp/pass.ts";
import { changedPinFault } from "./mcp/pins.ts";
import { recordRefusal } from "./refusals.ts";
import { ask, revisit, type Visit } from "./visit.ts";

/** Reads a call under the visit's policy. A refusal comes back with its receipt. */
export async function describeCall(
  visit: Visit,
  call: Call,
): Promise<{ upstream: Upstream; judging: Judging } | Refusal> {
  const { policy } = visit.directory;
  const refused = (refusal: Refusal, facts: Partial<ReceiptDraft> = {}): Promise<Refusal> => {
    const { body, passed, ...request } = call.request;
    return recordRefusal(
      visit,
      refusal,
      { ...facts, work_id: call.workId },
      { request, reason: call.reason },
    );
  };
  const upstream = inactivity(visit, visit.clock.now()) ?? findUpstream(policy, call.request.upstream);
  if (isRefusal(upstream)) return refused(upstream);
  const description = await describeRequest(policy, call.request);
  if (isRefusal(description)) return refused(description);
  const { operation } = description.subjects[0];
  const changed = isMcp(upstream) && changedPinFault(visit, operation);
  if (changed) return refused(changed, { operation, request_digest: description.digest });
  const judging = {
    policy,
    upstream: upstream.name,
    description,
    agent: visit.caller,
    now: visit.clock.now(),
  };
  return { upstream, judging };
}

async function passOnce(visit: Visit, call: Call, turn: Turn | undefined): Promise<Response | Refusal> {
  const described = await describeCall(visit, call);
  if (isRefusal(described)) return described;
  const { upstream, judging } = described;
  if (isMcp(upstream)) return passMcp(visit, upstream, call, judging, turn);
  const pass = await admitCall(visit, call, judging);
  return isRefusal(pass) ? pass : dispatch(visit, upstream, call, pass);
}

/** True once the action is decided or killed. False if the time ran out, or the shard could not say. */
export function awaitDecision(
  visit: Visit,
  shard: number,
  id: string,
  milliseconds: number,
): Promise<boolean> {
  return ask(visit, shard, "awaitDecision", { id, milliseconds }).catch(() => false);
}

/**
 * The life of a call from its description on: the upstream's reply, or a refusal with its receipt.
 * Run it under `waitUntil`, so that a client who leaves cannot cut it off between admission and receipt.
 */
export async function passCall(visit: Visit, call: Call, turn?: Turn): Promise<Response | Refusal> {
  const outcome = await passOnce(visit, call, turn);
  const actionId =
    isRefusal(outcome) && outcome.refused === "approval_pending" ? outcome.actionId : undefined;
  if (!actionId || call.wait === 0) return outcome;
  const decided = await awaitDecision(visit, visit.caller.shard, actionId, call.wait);
  // Nothing runs for a client that has given up: it would never learn that it had.
  if (!decided || visit.signal.aborted) return outcome;
  return revisit(visit, async (later) =>
    (await turn?.wasCancelled(later)) ? outcome : passOnce(later, { ...call, actionId }, turn),
  );
}
