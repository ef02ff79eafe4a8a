import type { LedgerOwner } from "../kernel/ledger/follower.ts";

/** How many items wait in each of a feature's queues, in Control or in one shard. */
export type QueueLengths = (owner: LedgerOwner) => Record<string, number>;

declare module "../kernel/feature.ts" {
  interface Feature {
    backlog?: QueueLengths;
  }
}
