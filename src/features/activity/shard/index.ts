import type { ShardPart } from "../../../kernel/feature.ts";
import { receiptsAt } from "../../../kernel/ledger/follower.ts";
import { backgroundJob } from "../../../kernel/runtime/background-job.ts";
import { sweepActions } from "../../../kernel/shard/action-status.ts";
import { openActions, storedAction } from "../../../kernel/shard/actions.ts";
import { leased, type ShardScope, unleased } from "../../../kernel/shard/scope.ts";
import { maySeeAction } from "../../../kernel/visibility.ts";
import { fillIndex, restartIndexing } from "../search-index/indexing.ts";
import { findingsSchema, latestFinding, saveFinding } from "./findings.ts";
import { tripwireFollower, tripwiresSchema } from "./tripwires.ts";

const operations = {
  receiptsAt: unleased(({ ledger }, positions: number[]) => receiptsAt(ledger, positions)),
  restartIndexing: leased(({ sql }, _input: null) => restartIndexing(sql)),
  recordFinding: leased(saveFinding),
  /** When each waiting action was asked for, and the oldest of them whole. */
  waitingTimes: leased((shard, { oldest }: { oldest: number }) => {
    sweepActions(shard);
    const waiting = openActions(shard.sql)
      .filter(({ status }) => status === "pending")
      .sort((a, b) => a.createdAt - b.createdAt);
    return { askedAt: waiting.map(({ createdAt }) => createdAt), oldest: waiting.slice(0, oldest) };
  }),
  /** Those of these actions that the person may see. */
  actionsSeenBy: leased(({ sql, snapshot }, { person, ids }: { person: string; ids: string[] }) => {
    const reader = snapshot.principals.get(person);
    return ids.filter((id) => {
      const action = storedAction(sql, id);
      return reader && action && maySeeAction(snapshot, reader, action);
    });
  }),
  latestFindingId: unleased(({ sql }, receiptId: string) => latestFinding(sql, receiptId)?.id ?? null),
};

type Operations = typeof operations;

declare module "../../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

export function activityShard(): ShardPart {
  return {
    operations,
    schemas: [findingsSchema, tripwiresSchema],
    follower: tripwireFollower,
    jobs: { fillIndex: backgroundJob<ShardScope>(fillIndex) },
  };
}
