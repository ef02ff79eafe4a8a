import type { JsonObject } from "../core/json/value.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { describeRequest } from "../protocols/describe.ts";
import { POLICY } from "../state/directory.ts";
import type { Approving, Rejudged, Ruled } from "../state/shard/approvals.ts";
import { type FoundAction, findAction } from "./actions.ts";
import { withHeldRequest } from "./held-request.ts";
import { agentOf, judgeCall } from "./judge.ts";
import { actorOf, ask, type Visit } from "./visit.ts";

export interface PersonsRuling {
  id: string;
  /** The hash of the action that the person saw. */
  actionHash: string;
  comment: string | null;
  /** A passkey assertion over that hash and this decision, verified already. */
  passkey: JsonObject | null;
}

/** Reads and judges a stored request again, under today's policy. */
async function rejudge(visit: Visit, { action, payload }: FoundAction): Promise<Rejudged | Refusal> {
  const { policy, principals } = visit.directory;
  const agent = principals.get(action.agent);
  if (!agent || !payload)
    return refuse("conflict", `The action is ${action.status}, and its request is no longer kept.`);
  const now = visit.clock.now();
  return withHeldRequest<Rejudged>(visit, { id: action.id, payload }, async (request) => {
    const description = await describeRequest(policy, request);
    if (isRefusal(description)) {
      return {
        shapeHash: null,
        decision: null,
        assessment: { policyHash: policy.hash, at: now, agent: agentOf(agent) },
      };
    }
    const { shape, decision, assessment } = judgeCall(
      { policy, upstream: action.upstream, description, agent, now },
      action.count,
    );
    return { shapeHash: shape.hash(), decision, assessment };
  });
}

/** What an action's shard needs in order to approve it. */
export async function prepareApproval(
  visit: Visit,
  ruling: PersonsRuling,
): Promise<{ shard: number; approving: Approving } | Refusal> {
  const found = await findAction(visit, ruling.id);
  if (isRefusal(found)) return found;
  const rejudged = await rejudge(visit, found);
  if (isRefusal(rejudged)) return rejudged;
  return { shard: found.shard, approving: { ruling: { ...ruling, actor: actorOf(visit) }, rejudged } };
}

export async function approveAction(visit: Visit, ruling: PersonsRuling): Promise<Ruled | Refusal> {
  const prepared = await prepareApproval(visit, ruling);
  return isRefusal(prepared) ? prepared : ask(visit, prepared.shard, "approve", prepared.approving);
}

export async function denyAction(visit: Visit, ruling: PersonsRuling): Promise<Ruled | Refusal> {
  const found = await findAction(visit, ruling.id);
  if (isRefusal(found)) return found;
  const isOutdated = found.action.assessment.policyHash !== visit.directory.get(POLICY).hash;
  const rejudged = isOutdated ? await rejudge(visit, found) : null;
  const askedToday = isRefusal(rejudged) ? [] : (rejudged?.decision?.requirements ?? []);
  return ask(visit, found.shard, "deny", { ruling: { ...ruling, actor: actorOf(visit) }, askedToday });
}
