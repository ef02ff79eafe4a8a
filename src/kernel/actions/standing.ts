import { ask, type CallerContext } from "../context.ts";
import type { StandingLimits } from "../model/policy/decide.ts";
import { isRefusal, type Refusal } from "../model/refusal.ts";
import type { ReceiptRef } from "../shard/approvals.ts";
import { NO_SUCH_GRANT } from "../shard/standing/give.ts";
import type { StandingGrant } from "../shard/standing/table.ts";
import { maySeeGrant } from "../visibility.ts";
import { shardOf } from "./find.ts";
import { prepareApproval, type VoteRequest } from "./votes.ts";

/** Approves an action, and with it further calls of that agent, operation and target. */
export async function approveStanding(
  context: CallerContext,
  vote: VoteRequest,
  limits: StandingLimits,
): Promise<ReceiptRef | Refusal> {
  const prepared = await prepareApproval(context, vote);
  if (isRefusal(prepared)) return prepared;
  return ask(context, prepared.shard, "approveStanding", { ...prepared.approving, limits });
}

/** The grants that can still be used, newest first. An agent sees its own. */
export async function listStanding(context: CallerContext): Promise<StandingGrant[]> {
  const { caller, snapshot } = context;
  const agent = caller.kind === "agent" ? caller.id : undefined;
  const shards = agent ? [caller.shard] : snapshot.shards;
  const lists = await Promise.all(shards.map((shard) => ask(context, shard, "listStanding", { agent })));
  return lists
    .flat()
    .filter((grant) => maySeeGrant(snapshot, caller, grant))
    .sort((a, b) => b.createdAt - a.createdAt);
}

export async function revokeStanding(context: CallerContext, id: string): Promise<ReceiptRef | Refusal> {
  const shard = shardOf(context, id);
  return shard === null
    ? NO_SUCH_GRANT
    : ask(context, shard, "revokeStanding", { id, by: context.caller.id });
}
