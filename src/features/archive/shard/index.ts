import type { ShardPart } from "../../../kernel/feature.ts";
import { Mutex } from "../../../kernel/runtime/mutex.ts";
import {
  type LeasedOperation,
  leased,
  type UnleasedOperation,
  unleased,
} from "../../../kernel/shard/scope.ts";
import { awaitErasure, beginErasure, erasureSchema } from "./erasure.ts";
import { upkeepJob } from "./upkeep.ts";

declare module "../../../kernel/shard/operations.ts" {
  interface ShardOperations {
    beginErasure: LeasedOperation<Parameters<typeof beginErasure>[1], ReturnType<typeof beginErasure>>;
    awaitErasure: UnleasedOperation<{ id: string }, Promise<boolean>>;
  }
}

export function archiveShard(): ShardPart {
  // Archiving copies parameters across awaits, so it must not overlap with anything that erases them.
  const mutex = new Mutex();
  return {
    schemas: [erasureSchema],
    operations: {
      beginErasure: leased(beginErasure),
      awaitErasure: unleased((shard, { id }: { id: string }) => awaitErasure(shard, mutex, id)),
    },
    jobs: { upkeep: upkeepJob(mutex) },
  };
}
