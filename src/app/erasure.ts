import type { CallerContext } from "../kernel/context.ts";
import type { Changed } from "../kernel/control/change.ts";
import type { Refusal } from "../kernel/model/refusal.ts";
import type { ShardScope } from "../kernel/shard/scope.ts";

/** The calls whose parameters are being erased. */
export interface ErasedCalls {
  /** Who made them. */
  agent: string;
  actionId: string | null;
  receiptIds: string[];
  /** The intake conversation that led to the action. */
  intakeId?: string;
}

/** Removes a feature's own copies of the calls' parameters. Idempotent: it is repeated until the whole erasure is done. */
export type Eraser = (shard: ShardScope, erased: ErasedCalls) => Promise<unknown>;

declare module "../kernel/feature.ts" {
  interface Feature {
    /** Erases a record of the feature's own. Null if the id is not of its kind. */
    eraseRecord?(context: CallerContext, id: string, reason: string): Promise<Changed<null> | Refusal> | null;
  }
  interface ShardPart {
    erase?: Eraser;
  }
}
