import { type Coverage, covers } from "../model/kill.ts";
import { sweepActions } from "./action-status.ts";
import { openActions } from "./actions.ts";
import type { LeasedShard } from "./scope.ts";
import { liveStanding } from "./standing/use.ts";

export interface KillPreview {
  /** Approved and unspent. A kill voids them. */
  approved: number;
  /** Given so far to actions that still wait. A kill withdraws them. */
  approvals: number;
  standingGrants: number;
  /** These stay, and cannot be approved while it is on. */
  waiting: number;
}

export function countKillEffects(shard: LeasedShard, coverage: Coverage): KillPreview {
  sweepActions(shard);
  const covered = openActions(shard.sql).filter((action) => covers(coverage, action));
  const waiting = covered.filter(({ status }) => status === "pending");
  return {
    approved: covered.length - waiting.length,
    approvals: waiting.flatMap(({ approvals }) => approvals).length,
    standingGrants: liveStanding(shard).filter((grant) => covers(coverage, grant)).length,
    waiting: waiting.length,
  };
}
