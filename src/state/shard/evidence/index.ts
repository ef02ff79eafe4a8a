import { payloadOf } from "../actions.ts";
import { gated, type ShardPart, type ShardScope, ungated } from "../scope.ts";
import { fullness } from "./barrier.ts";
import { checkpointLedger, RECORDED } from "./checkpoints.ts";
import { awaitErasure, beginErasure, erasureSchema } from "./erasure.ts";
import { upkeep } from "./upkeep.ts";

export interface ShardStorage {
  archived: number;
  checkpointed: number;
  bytes: number;
  fullness: number;
}

function storageOf(shard: ShardScope, _input: null): ShardStorage {
  return {
    archived: shard.ledger.archive.end(),
    checkpointed: RECORDED.get(shard.sql).size,
    bytes: shard.databaseSize(),
    fullness: fullness(shard),
  };
}

export const evidencePart = {
  schemas: [erasureSchema],
  operations: {
    beginErasure: gated(beginErasure),
    awaitErasure: ungated(awaitErasure),
    heldPayload: ungated(({ sql }, { id }: { id: string }) => payloadOf(sql, id)),
    shardStorage: ungated(storageOf),
  },
  chores: { checkpointLedger, upkeep },
} satisfies ShardPart;
