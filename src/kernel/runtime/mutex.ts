import type { ShardScope } from "../shard/scope.ts";

const queues = new WeakMap<ShardScope, Promise<unknown>>();

/** Archiving copies parameters across awaits, so it must not overlap with anything that erases them. */
export function inTurn<Result>(shard: ShardScope, work: () => Promise<Result>): Promise<Result> {
  const result = (queues.get(shard) ?? Promise.resolve()).then(work);
  queues.set(
    shard,
    result.catch(() => null),
  );
  return result;
}
