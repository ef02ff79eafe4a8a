import { type LedgerHead, nextEntry } from "../../core/ledger/entry.ts";
import type { CallNotes } from "../../core/ledger/notes.ts";
import { type Receipt, type ReceiptDraft, sealReceipt } from "../../core/ledger/receipt.ts";
import { timestamp } from "../../core/time.ts";
import type { Host } from "../host.ts";
import { keyringOf } from "../keyring.ts";
import { metaValue } from "../meta.ts";
import type { Schema } from "../sql.ts";

export const ledgerSchema: Schema = {
  name: "ledger",
  steps: [
    `CREATE TABLE entries (
      position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, hash TEXT NOT NULL,
      entry TEXT NOT NULL, receipt TEXT NOT NULL, action TEXT, notes TEXT)`,
  ],
};

/** `entry` and `receipt` are the exact signed text. `action` and `notes` can be erased without breaking the chain. */
export interface LedgerRow {
  position: number;
  id: string;
  entry: string;
  receipt: string;
  action: string | null;
  notes: string | null;
}

export interface Attachments {
  action?: string | null;
  notes?: CallNotes;
  /** False when what was sent is not the action that was granted. */
  matched?: boolean;
}

const NAME = metaValue<string | null>("ledger_name", null);
const COLUMNS = "position, id, entry, receipt, action, notes";

/** One Durable Object's hash chain. */
export class Ledger {
  readonly #host: Host;
  #name: string | null;

  constructor(host: Host) {
    this.#host = host;
    this.#name = NAME.get(host.sql);
  }

  /** Names the ledger, unless it has a name already. */
  open(name: string): void {
    if (this.#name !== null) return;
    NAME.set(this.#host.sql, name);
    this.#name = name;
  }

  /** Read from storage every time: a remembered head could outlive a transaction that rolled back. */
  head(): LedgerHead {
    if (this.#name === null) throw new Error("The ledger has not been opened.");
    const [last] = this.#host.sql.all<{ position: number; hash: string }>(
      "SELECT position, hash FROM entries ORDER BY position DESC LIMIT 1",
    );
    return { ledger: this.#name, size: last ? last.position + 1 : 0, head: last?.hash ?? null };
  }

  append(draft: ReceiptDraft, { action = null, notes, matched = true }: Attachments = {}): Receipt {
    const { env, clock, sql } = this.#host;
    const { signer } = keyringOf(env);
    const { receipt, text } = sealReceipt(draft, { signer, recordedAt: timestamp(clock.now()), matched });
    const entry = nextEntry(this.head(), receipt.receipt_hash, signer);
    sql.run(
      "INSERT INTO entries (position, id, hash, entry, receipt, action, notes) VALUES (?, ?, ?, ?, ?, ?, ?)",
      entry.index,
      receipt.id,
      entry.current_hash,
      JSON.stringify(entry),
      text,
      action,
      notes ? JSON.stringify(notes) : null,
    );
    return receipt;
  }

  /** Looks only at the entries that this object still holds. */
  find(id: string): LedgerRow | undefined {
    return this.#host.sql.all<LedgerRow>(`SELECT ${COLUMNS} FROM entries WHERE id = ?`, id)[0];
  }

  /** Up to `limit` rows from the position `from` on, for chores that follow the ledger. */
  rows(from: number, limit: number): LedgerRow[] {
    return this.#host.sql.all<LedgerRow>(
      `SELECT ${COLUMNS} FROM entries WHERE position >= ? ORDER BY position LIMIT ?`,
      from,
      limit,
    );
  }
}
