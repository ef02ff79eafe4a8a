import type { ControlSnapshot } from "../control/snapshot.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import type { Host } from "../runtime/host.ts";
import type { Schema } from "../runtime/sql.ts";
import type { Floods } from "./floods.ts";
import type { Lease } from "./lease.ts";
import type { Waiters } from "./waiters.ts";

/** What a shard's operations and chores work with. */
export interface ShardScope extends Host {
  readonly number: number;
  readonly ledger: Ledger;
  readonly lease: Lease;
  readonly waiters: Waiters;
  readonly floods: Floods;
  /** Runs a transaction in the next group commit. `patient` work may wait a moment for company. */
  commit<Result>(work: () => Result, options?: { patient: boolean }): Promise<Result>;
}

/** A shard inside a transaction, under a live lease, at the very epoch that the asker decided under. */
export interface LeasedShard extends ShardScope {
  readonly snapshot: ControlSnapshot;
  readonly now: number;
}

export type ShardReply<Value> = { value: Value } | { stale: true };

export interface LeasedOperation<Input, Output> {
  gated: true;
  run(shard: LeasedShard, input: Input): Output;
}

export interface UnleasedOperation<Input, Output> {
  gated: false;
  run(shard: ShardScope, input: Input): Output;
}

/** For whatever depends on who is active, what is killed or what the policy says. It is one synchronous transaction. */
export function leased<Input, Output>(
  run: (shard: LeasedShard, input: Input) => Output,
): LeasedOperation<Input, Output> {
  return { gated: true, run };
}

/** For what must work without Control, or waits. It writes through `shard.commit`. */
export function unleased<Input, Output>(
  run: (shard: ShardScope, input: Input) => Output,
): UnleasedOperation<Input, Output> {
  return { gated: false, run };
}

/** What one subject adds to a shard. */
export interface ShardPart {
  schemas: Schema[];
  operations: Record<string, LeasedOperation<never, unknown> | UnleasedOperation<never, unknown>>;
  chores: Record<string, AlarmJob<ShardScope>>;
}
