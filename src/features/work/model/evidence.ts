import type { Subject } from "../../../kernel/model/action/action.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";

/** One receipt of a call that a work covers. */
export interface CallEvidence {
  receipt: Receipt;
  /** The canonical text that `action_hash` is of. Null if it was too large to keep, or has been erased. */
  action: string | null;
  /** The call's operations as the gateway noted them, unsigned. A GraphQL document can have several. */
  subjects: Pick<Subject, "operation" | "type" | "target">[];
  /** Whether it is tagged with another work of this agent, which was open at the time and answers for it. */
  elsewhere: boolean;
}

export interface EvidencePage {
  items: CallEvidence[];
  next: string | null;
}

/** Receipt ids and artifact hashes that an earlier submission of this agent had too. */
export interface Recycled {
  count: number;
  first: { item: string; work_id: string }[];
}

/** Phase 1 is told which bytes to hash, and nothing else. */
export interface IntegrityTask {
  work_id: string;
  phase: 1;
}

export interface AuthenticityTask {
  work_id: string;
  phase: 2;
  agent: string;
  /** The signed record of the seed's hash. */
  seed_receipt: Receipt;
  recycled: Recycled;
}

export type Task = IntegrityTask | AuthenticityTask;
