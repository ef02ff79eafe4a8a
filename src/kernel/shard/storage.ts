import { RESTORES } from "../control/restore/marks.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import type { Host } from "../runtime/host.ts";
import { RECORDED } from "./checkpoints.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

const PLATFORM_MAX_BYTES = 10_000_000_000;
/** The rest is for settling calls in flight, hearing of kills, voiding, erasing and archiving. */
export const REFUSE_FROM = 0.9;

/** The share of the database's limit that is in use. */
export function fullness({ env, databaseSize }: Host): number {
  const limit = Number(env.SHARD_MAX_BYTES ?? PLATFORM_MAX_BYTES);
  if (!(limit > 0)) throw new Error("SHARD_MAX_BYTES is not a number of bytes.");
  return databaseSize() / limit;
}

/** Why the shard takes no calls at all. Such a refusal writes nothing, and so has no receipt. */
export function storageRefusal(shard: LeasedShard, operation: string): Refusal | null {
  const isCall = operation === "admit" || operation === "propose";
  if (isCall && shard.snapshot.get(RESTORES).some(({ home }) => home === "control" || home === shard.home)) {
    return refuse(
      "unavailable",
      "The gateway's state was restored from a backup. It refuses calls until an admin has run: countersign ledger recover",
    );
  }
  if (
    (isCall || operation === "recordRefusal" || operation === "startSession") &&
    fullness(shard) >= REFUSE_FROM
  ) {
    return refuse(
      "unavailable",
      `Shard ${shard.home} is nearly full. It refuses calls until archiving or retention has made room.`,
    );
  }
  return null;
}

export interface ShardStorage {
  archived: number;
  checkpointed: number;
  bytes: number;
  fullness: number;
}

export function storageOf(shard: ShardScope, _input: null): ShardStorage {
  return {
    archived: shard.ledger.archive.end(),
    checkpointed: RECORDED.get(shard.sql).size,
    bytes: shard.databaseSize(),
    fullness: fullness(shard),
  };
}
