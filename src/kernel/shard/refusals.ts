import type { CallNotes } from "../model/ledger/notes.ts";
import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import type { Refusal } from "../model/refusal.ts";
import { summariseRefusal } from "./floods.ts";
import { findRun, whatBecameOf } from "./runs.ts";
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
  { entry, refusal, repeats }: { entry: DraftEntry; refusal: Refusal; repeats: Repeated | null },
): Refusal {
  const run = repeats && findRun(shard, [entry.receipt.requester, repeats.digest, repeats.key]);
  const told =
    run && (!entry.receipt.session || run.session === entry.receipt.session)
      ? { ...refusal, earlier: whatBecameOf(run) }
      : refusal;
  return shard.ledger.find(entry.receipt.id)
    ? { ...told, receiptId: entry.receipt.id }
    : logRefusal(shard, entry, told);
}

/** How to find the call that a request may repeat. The digest is null when the request could not be read. */
export interface Repeated {
  key: string;
  digest: string | null;
}
