import type { Ledger } from "../ledger/ledger.ts";
import type { Host } from "../runtime/host.ts";
import type { ControlSnapshot } from "./snapshot.ts";

/** What Control's operations and chores work with. */
export interface ControlScope extends Host {
  readonly ledger: Ledger;
  /** Always the committed state. */
  readonly snapshot: ControlSnapshot;
  /** Runs a transaction, then brings `directory` up to date and schedules the chores. */
  commit<Result>(work: () => Result): Result;
}

/** Who asks for a change. Control checks them again inside it. */
export interface Actor {
  id: string;
  keyId: string | null;
}
