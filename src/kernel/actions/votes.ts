import { reserveShared } from "../budgets/reserve.ts";
import { actorOf, ask, type CallerContext } from "../context.ts";
import { POLICY } from "../control/snapshot.ts";
import { agentOf, judgeCall } from "../decide.ts";
import { describeRequest } from "../describe.ts";
import { informAgain } from "../facts/inform.ts";
import type { JsonObject } from "../model/json/value.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import type { Approving, Denying, ReceiptRef, Rejudged } from "../shard/approvals.ts";
import { type FoundAction, findAction } from "./find.ts";
import { withHeldRequest } from "./held-request.ts";

export interface VoteRequest {
  id: string;
  /** The hash of the action that the person saw. */
  actionHash: string;
  comment: string | null;
  /** A passkey assertion over that hash and this decision, verified already. */
  passkey: JsonObject | null;
}

/** Reads and judges a stored request again, under today's policy. */
async function rejudge(context: CallerContext, found: FoundAction): Promise<Rejudged | Refusal> {
  const { action, payload } = found;
  const { policy, principals } = context.snapshot;
  const agent = principals.get(action.agent);
  if (!agent || !payload)
    return refuse("conflict", `The action is ${action.status}, and its request is no longer kept.`);
  const now = context.clock.now();
  return withHeldRequest<Rejudged | Refusal>(context, { id: action.id, payload }, async (request) => {
    const description = await describeRequest(policy, request);
    if (isRefusal(description)) {
      return {
        shapeHash: null,
        decision: null,
        assessment: { policyHash: policy.hash, at: now, agent: agentOf(agent) },
      };
    }
    const occasion = { agent: agentOf(agent), count: action.count, now };
    const informed = await informAgain(context, found, request, description, occasion);
    if (isRefusal(informed)) return informed;
    const { shape, decision, assessment } = judgeCall(
      policy,
      action.upstream,
      informed.description,
      occasion,
    );
    const shared = await reserveShared(context, action, action.count, null);
    return { shapeHash: shape.hash(), decision, assessment, sharedExceeded: shared?.exceeded };
  });
}

/** What an action's shard needs in order to approve it. */
export async function prepareApproval(
  context: CallerContext,
  vote: VoteRequest,
): Promise<{ shard: number; approving: Approving } | Refusal> {
  const found = await findAction(context, vote.id);
  if (isRefusal(found)) return found;
  const rejudged = await rejudge(context, found);
  if (isRefusal(rejudged)) return rejudged;
  return { shard: found.shard, approving: { vote: { ...vote, actor: actorOf(context) }, rejudged } };
}

export async function approveAction(
  context: CallerContext,
  vote: VoteRequest,
): Promise<ReceiptRef | Refusal> {
  const prepared = await prepareApproval(context, vote);
  return isRefusal(prepared) ? prepared : ask(context, prepared.shard, "approve", prepared.approving);
}

/** What an action's shard needs in order to deny it. */
export async function prepareDenial(
  context: CallerContext,
  vote: VoteRequest,
): Promise<{ shard: number; denying: Denying } | Refusal> {
  const found = await findAction(context, vote.id);
  if (isRefusal(found)) return found;
  const isOutdated = found.action.assessment.policyHash !== context.snapshot.get(POLICY).hash;
  const rejudged = isOutdated ? await rejudge(context, found) : null;
  const askedToday = isRefusal(rejudged) ? [] : (rejudged?.decision?.requirements ?? []);
  return { shard: found.shard, denying: { vote: { ...vote, actor: actorOf(context) }, askedToday } };
}

export async function denyAction(context: CallerContext, vote: VoteRequest): Promise<ReceiptRef | Refusal> {
  const prepared = await prepareDenial(context, vote);
  return isRefusal(prepared) ? prepared : ask(context, prepared.shard, "deny", prepared.denying);
}

export async function withdrawApproval(
  context: CallerContext,
  id: string,
  comment: string | null,
): Promise<ReceiptRef | Refusal> {
  const found = await findAction(context, id);
  return isRefusal(found)
    ? found
    : ask(context, found.shard, "withdraw", { id, by: context.caller.id, comment });
}
