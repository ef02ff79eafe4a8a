import { signCheckpoint } from "../../../../src/kernel/model/ledger/checkpoint.ts";
import { nextEntry } from "../../../../src/kernel/model/ledger/entry.ts";
import { sealManifest } from "../../../../src/kernel/model/ledger/manifest.ts";
import { Frontier, leafHash } from "../../../../src/kernel/model/ledger/merkle.ts";
import { sealReceipt } from "../../../../src/kernel/model/ledger/receipt.ts";

const AT = "2026-01-31T09:00:00.000Z";

/** A ledger as anyone who holds the signing key could write it. It keeps no entries. */
export function writtenLedger(ledger, signer) {
  const tree = new Frontier();
  let head = null;
  const checkpoint = () => signCheckpoint({ ledger, size: tree.size, root: tree.root() }, signer);
  return {
    checkpoint,
    /** Gives the export's line. */
    append(facts = {}) {
      const id = `rcpt_0_${tree.size}`;
      const draft = { id, intent_id: id, requester: "agent", requested_at: AT, ...facts };
      const { receipt, text } = sealReceipt(draft, { signer, recordedAt: AT, matched: true });
      const entry = nextEntry({ ledger, size: tree.size, head }, receipt.receipt_hash, signer);
      head = entry.current_hash;
      tree.append(leafHash(head));
      return `{"entry":${JSON.stringify(entry)},"receipt":${text}}`;
    },
    listing: () => ({ ledger, size: tree.size, head, checkpoint: checkpoint() }),
  };
}

export function manifestLine(listings, signer) {
  return JSON.stringify({
    manifest: sealManifest({ gateway: "acme", exported_at: AT, ledgers: listings }, signer),
  });
}

/** `history` has a list of receipts' facts for each ledger's name. */
export function writtenExport(history, signer) {
  const ledgers = Object.keys(history).map((name) => writtenLedger(name, signer));
  const lines = Object.values(history).flatMap((all, at) => all.map((facts) => ledgers[at].append(facts)));
  return [
    ...lines,
    manifestLine(
      ledgers.map((ledger) => ledger.listing()),
      signer,
    ),
  ];
}
