import type { CallNotes } from "../model/ledger/notes.ts";
import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import type { Refusal } from "../model/refusal.ts";
import { summariseRefusal } from "./floods.ts";
import type { LeasedShard } from "./scope.ts";

/** A receipt in the making, and what will be kept beside it. */
export interface DraftEntry {
  /** Its id is also the attempt's id, which makes repeating a shard request harmless. */
  receipt: ReceiptDraft;
  actionText: string | null;
  notes: CallNotes;
}

export function appendRefusal(
  shard: LeasedShard,
  { receipt, actionText, notes }: DraftEntry,
  refusal: Refusal,
): Refusal {
  const recorded = { ...refusal, receiptId: receipt.id };
  shard.ledger.append(
    { ...receipt, refusal: refusal.refused },
    { action: actionText, notes: { ...notes, refusal: recorded } },
  );
  return recorded;
}

export function logRefusal(shard: LeasedShard, entry: DraftEntry, refusal: Refusal): Refusal {
  const { requester } = entry.receipt;
  return shard.floods.take(requester, shard.now)
    ? appendRefusal(shard, entry, refusal)
    : summariseRefusal(shard, requester, refusal);
}

/** For a refusal that the Worker reached by itself. */
export function recordOnce(
  shard: LeasedShard,
  { entry, refusal }: { entry: DraftEntry; refusal: Refusal },
): Refusal {
  return shard.ledger.find(entry.receipt.id)
    ? { ...refusal, receiptId: entry.receipt.id }
    : logRefusal(shard, entry, refusal);
}
