import { startDeliveries } from "../../activity/delivery.ts";
import { type Follower, receiptsAt } from "../../activity/follower.ts";
import { fillIndex, restartIndexing } from "../../activity/indexing.ts";
import { outboxSchema, outboxStatus } from "../../activity/outbox.ts";
import { watchLedger } from "../../activity/watching.ts";
import { gated, type ShardPart, type ShardScope, ungated } from "../scope.ts";
import { findingsSchema, latestFinding, recordFinding } from "./findings.ts";
import { shardNotice } from "./notices.ts";
import { countStrikes, engageTrips, tripwiresSchema } from "./tripwires.ts";

function followerOf(shard: ShardScope): Follower {
  return { ...shard, home: shard.number, recentDirectory: () => shard.lease.recent() };
}

async function react(shard: ShardScope): Promise<number | null> {
  const follower = followerOf(shard);
  await watchLedger(follower, {
    noticeOf: (record) => shardNotice(shard.sql, record),
    onBatch: (directory, records) => countStrikes(shard.sql, directory, records),
  });
  const [next] = await Promise.all([startDeliveries(follower), engageTrips(shard)]);
  return next;
}

export const activityPart = {
  schemas: [findingsSchema, outboxSchema, tripwiresSchema],
  operations: {
    receiptsAt: ungated(({ ledger }, positions: number[]) => receiptsAt(ledger, positions)),
    restartIndexing: gated(({ sql }, _input: null) => restartIndexing(sql)),
    outboxStatus: ungated(({ sql }, receivers: string[]) => outboxStatus(sql, receivers)),
    recordFinding: gated(recordFinding),
    latestFindingId: ungated(({ sql }, receiptId: string) => latestFinding(sql, receiptId)?.id ?? null),
  },
  chores: { react, fillIndex: (shard) => fillIndex(followerOf(shard)) },
} satisfies ShardPart;
