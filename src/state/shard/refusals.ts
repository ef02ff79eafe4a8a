import type { CallNotes } from "../../core/ledger/notes.ts";
import type { ReceiptDraft } from "../../core/ledger/receipt.ts";
import type { Refusal } from "../../core/refusal.ts";
import { summariseRefusal } from "./floods.ts";
import type { Gated } from "./scope.ts";

/** A receipt in the making, and what will be kept beside it. */
export interface Trace {
  /** Its id is also the attempt's id, which makes repeating a shard request harmless. */
  receipt: ReceiptDraft;
  actionText: string | null;
  notes: CallNotes;
}

export function appendRefusal(
  shard: Gated,
  { receipt, actionText, notes }: Trace,
  refusal: Refusal,
): Refusal {
  const recorded = { ...refusal, receiptId: receipt.id };
  shard.ledger.append(
    { ...receipt, refusal: refusal.refused },
    { action: actionText, notes: { ...notes, refusal: recorded } },
  );
  return recorded;
}

export function recordRefusal(shard: Gated, trace: Trace, refusal: Refusal): Refusal {
  const { requester } = trace.receipt;
  return shard.floods.take(requester, shard.now)
    ? appendRefusal(shard, trace, refusal)
    : summariseRefusal(shard, requester, refusal);
}

/** For a refusal that the Worker reached by itself. */
export function recordOnce(shard: Gated, { trace, refusal }: { trace: Trace; refusal: Refusal }): Refusal {
  return shard.ledger.find(trace.receipt.id)
    ? { ...refusal, receiptId: trace.receipt.id }
    : recordRefusal(shard, trace, refusal);
}
