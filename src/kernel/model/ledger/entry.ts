import { hashJson } from "../hash.ts";
import type { Signer } from "../token/signing.ts";

export interface Entry {
  ledger: string;
  index: number;
  receipt_hash: string;
  previous_hash: string | null;
  current_hash: string;
  ledger_signature: string;
}

export interface LedgerHead {
  ledger: string;
  size: number;
  /** The last entry's `current_hash`; null while the ledger is empty. */
  head: string | null;
}

export function entryHash(entry: Omit<Entry, "current_hash" | "ledger_signature">): string {
  const { ledger, index, receipt_hash, previous_hash } = entry;
  return hashJson({ index, ledger, previous_hash, receipt_hash });
}

export function nextEntry(after: LedgerHead, receiptHash: string, signer: Signer): Entry {
  const link = {
    ledger: after.ledger,
    index: after.size,
    receipt_hash: receiptHash,
    previous_hash: after.head,
  };
  const current_hash = entryHash(link);
  return { ...link, current_hash, ledger_signature: signer.sign(current_hash) };
}
