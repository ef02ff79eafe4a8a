import { payloadOf } from "../../../kernel/shard/actions.ts";
import { checkpointLedger, RECORDED } from "../../../kernel/shard/checkpoints.ts";
import { leased, type ShardPart, type ShardScope, unleased } from "../../../kernel/shard/scope.ts";
import { fullness } from "../../../kernel/shard/storage.ts";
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
    beginErasure: leased(beginErasure),
    awaitErasure: unleased(awaitErasure),
    heldPayload: unleased(({ sql }, { id }: { id: string }) => payloadOf(sql, id)),
    shardStorage: unleased(storageOf),
  },
  chores: { checkpointLedger, upkeep },
} satisfies ShardPart;
