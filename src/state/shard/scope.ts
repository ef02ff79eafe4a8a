import type { Chore } from "../chores.ts";
import type { Directory } from "../directory.ts";
import type { Host } from "../host.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Schema } from "../sql.ts";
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
export interface Gated extends ShardScope {
  readonly directory: Directory;
  readonly now: number;
}

export type ShardReply<Value> = { value: Value } | { stale: true };

export interface GatedOperation<Input, Output> {
  gated: true;
  run(shard: Gated, input: Input): Output;
}

export interface UngatedOperation<Input, Output> {
  gated: false;
  run(shard: ShardScope, input: Input): Output;
}

/** For whatever depends on who is active, what is killed or what the policy says. It is one synchronous transaction. */
export function gated<Input, Output>(
  run: (shard: Gated, input: Input) => Output,
): GatedOperation<Input, Output> {
  return { gated: true, run };
}

/** For what must work without Control, or waits. It writes through `shard.commit`. */
export function ungated<Input, Output>(
  run: (shard: ShardScope, input: Input) => Output,
): UngatedOperation<Input, Output> {
  return { gated: false, run };
}

/** What one subject adds to a shard. */
export interface ShardPart {
  schemas: Schema[];
  operations: Record<string, GatedOperation<never, unknown> | UngatedOperation<never, unknown>>;
  chores: Record<string, Chore<ShardScope>>;
}
