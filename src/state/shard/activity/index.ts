import { type Follower, receiptsAt } from "../../activity/follower.ts";
import { fillIndex, restartIndexing } from "../../activity/indexing.ts";
import { gated, type ShardPart, type ShardScope, ungated } from "../scope.ts";
import { findingsSchema, latestFinding, recordFinding } from "./findings.ts";

function followerOf(shard: ShardScope): Follower {
  return { ...shard, home: shard.number, recentDirectory: () => shard.lease.recent() };
}

export const activityPart = {
  schemas: [findingsSchema],
  operations: {
    receiptsAt: ungated(({ ledger }, positions: number[]) => receiptsAt(ledger, positions)),
    restartIndexing: gated(({ sql }, _input: null) => restartIndexing(sql)),
    recordFinding: gated(recordFinding),
    latestFindingId: ungated(({ sql }, receiptId: string) => latestFinding(sql, receiptId)?.id ?? null),
  },
  chores: { fillIndex: (shard) => fillIndex(followerOf(shard)) },
} satisfies ShardPart;
