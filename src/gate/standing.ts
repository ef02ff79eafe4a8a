import type { StandingLimits } from "../core/policy/decide.ts";
import { isRefusal, type Refusal } from "../core/refusal.ts";
import type { Ruled } from "../state/shard/approvals.ts";
import { NO_SUCH_GRANT } from "../state/shard/standing/index.ts";
import type { StandingGrant } from "../state/shard/standing/table.ts";
import { shardOf } from "./actions.ts";
import { type PersonsRuling, prepareApproval } from "./rulings.ts";
import { ask, type Visit } from "./visit.ts";

/** Approves an action, and with it further calls of that agent, operation and target. */
export async function approveStanding(
  visit: Visit,
  ruling: PersonsRuling,
  limits: StandingLimits,
): Promise<Ruled | Refusal> {
  const prepared = await prepareApproval(visit, ruling);
  if (isRefusal(prepared)) return prepared;
  return ask(visit, prepared.shard, "approveStanding", { ...prepared.approving, limits });
}

/** The grants that can still be used, newest first. An agent sees its own. */
export async function listStanding(visit: Visit): Promise<StandingGrant[]> {
  const { caller, directory } = visit;
  const agent = caller.kind === "agent" ? caller.id : undefined;
  const shards = agent ? [caller.shard] : directory.shards;
  const lists = await Promise.all(shards.map((shard) => ask(visit, shard, "listStanding", { agent })));
  return lists.flat().sort((a, b) => b.createdAt - a.createdAt);
}

export async function revokeStanding(visit: Visit, id: string): Promise<Ruled | Refusal> {
  const shard = shardOf(visit, id);
  return shard === null ? NO_SUCH_GRANT : ask(visit, shard, "revokeStanding", { id, by: visit.caller.id });
}
