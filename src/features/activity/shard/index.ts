import { type Follower, receiptsAt } from "../../../kernel/ledger/follower.ts";
import { watchLedger } from "../../../kernel/ledger/watching.ts";
import { leased, type ShardPart, type ShardScope, unleased } from "../../../kernel/shard/scope.ts";
import { startDeliveries } from "../../notifications/delivery.ts";
import { outboxSchema, outboxStatus } from "../../notifications/outbox.ts";
import { shardNotice } from "../../notifications/shard-events.ts";
import { fillIndex, restartIndexing } from "../index/indexing.ts";
import { findingsSchema, latestFinding, saveFinding } from "./findings.ts";
import { countStrikes, engageTrips, tripwiresSchema } from "./tripwires.ts";

function followerOf(shard: ShardScope): Follower {
  return { ...shard, home: shard.number, recentSnapshot: () => shard.lease.recent() };
}

async function react(shard: ShardScope): Promise<number | null> {
  const follower = followerOf(shard);
  await watchLedger(follower, {
    noticeOf: (record) => shardNotice(shard.sql, record),
    onBatch: (snapshot, records) => countStrikes(shard.sql, snapshot, records),
  });
  const [next] = await Promise.all([startDeliveries(follower), engageTrips(shard)]);
  return next;
}

export const activityPart = {
  schemas: [findingsSchema, outboxSchema, tripwiresSchema],
  operations: {
    receiptsAt: unleased(({ ledger }, positions: number[]) => receiptsAt(ledger, positions)),
    restartIndexing: leased(({ sql }, _input: null) => restartIndexing(sql)),
    outboxStatus: unleased(({ sql }, receivers: string[]) => outboxStatus(sql, receivers)),
    recordFinding: leased(saveFinding),
    latestFindingId: unleased(({ sql }, receiptId: string) => latestFinding(sql, receiptId)?.id ?? null),
  },
  chores: { react, fillIndex: (shard) => fillIndex(followerOf(shard)) },
} satisfies ShardPart;
