import type { ControlPart } from "../feature.ts";
import type { LedgerOwner } from "../ledger/follower.ts";
import type { TokenQueue } from "./oauth/tokens.ts";
import type { ControlSnapshot } from "./snapshot.ts";

/** What Control's operations and alarm jobs work with. */
export interface ControlScope extends LedgerOwner {
  /** The features' parts. */
  readonly parts: ControlPart[];
  /** By the slot of their credential. */
  readonly tokenQueues: Map<string, TokenQueue>;
  /** Always the committed state. */
  readonly snapshot: ControlSnapshot;
  /** Runs a transaction, then brings `snapshot` up to date and schedules the alarm jobs. */
  commit<Result>(work: () => Result): Result;
}

/** Who asks for a change. Control checks them again inside it. */
export interface Actor {
  id: string;
  keyId: string | null;
}
