import type { ControlSnapshot } from "../control/snapshot.ts";
import type { ShardPart } from "../feature.ts";
import type { LedgerOwner } from "../ledger/follower.ts";
import type { TokenBuckets } from "../runtime/token-buckets.ts";
import type { Connections } from "./connections.ts";
import type { Lease } from "./lease.ts";
import type { OpenAttempts } from "./open-attempts.ts";
import type { Waiters } from "./waiters.ts";

/** What a shard's operations and alarm jobs work with. */
export interface ShardScope extends LedgerOwner {
  readonly home: number;
  /** The features' parts. */
  readonly parts: ShardPart[];
  readonly attempts: OpenAttempts;
  readonly lease: Lease;
  readonly waiters: Waiters;
  readonly connections: Connections;
  /** How many more of its refusals each caller may have recorded one by one. */
  readonly floods: TokenBuckets;
  /** Runs a transaction in the next group commit. */
  commit<Result>(work: () => Result): Promise<Result>;
}

/** A shard inside a transaction, under a live lease, which knows all that the asker knows and of nothing taken back since. */
export interface LeasedShard extends ShardScope {
  readonly snapshot: ControlSnapshot;
  readonly now: number;
}

export interface ShardRequest {
  name: string;
  input: unknown;
  epoch: number;
}

export type ShardReply<Value> = { value: Value } | { stale: true };

/** With a reply to each request that was carried along, or null for one that failed. */
export type BatchReply<Value> = ShardReply<Value> & { carried?: (ShardReply<unknown> | null)[] };

export interface LeasedOperation<Input, Output> {
  leased: true;
  run(shard: LeasedShard, input: Input): Output;
}

export interface UnleasedOperation<Input, Output> {
  leased: false;
  run(shard: ShardScope, input: Input): Output;
}

/** For whatever depends on who is active, what is killed or what the policy says. It is one synchronous transaction. */
export function leased<Input, Output>(
  run: (shard: LeasedShard, input: Input) => Output,
): LeasedOperation<Input, Output> {
  return { leased: true, run };
}

/** For what must work without Control, or waits. It writes through `shard.commit`. */
export function unleased<Input, Output>(
  run: (shard: ShardScope, input: Input) => Output,
): UnleasedOperation<Input, Output> {
  return { leased: false, run };
}

export type ShardOperation = LeasedOperation<never, unknown> | UnleasedOperation<never, unknown>;
