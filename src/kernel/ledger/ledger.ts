import { type LedgerHead, nextEntry } from "../model/ledger/entry.ts";
import type { CallNotes } from "../model/ledger/notes.ts";
import { type Receipt, type ReceiptDraft, sealReceipt } from "../model/ledger/receipt.ts";
import { timestamp } from "../model/time.ts";
import type { Host } from "../runtime/host.ts";
import { metaValue } from "../runtime/meta.ts";
import type { Schema } from "../runtime/sql.ts";
import { Archive, SEGMENTS_TABLE } from "./archive.ts";

export const ledgerSchema: Schema = {
  name: "ledger",
  steps: [
    `CREATE TABLE entries (
      position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, hash TEXT NOT NULL,
      entry TEXT NOT NULL, receipt TEXT NOT NULL, action TEXT, notes TEXT)`,
    SEGMENTS_TABLE,
    "CREATE INDEX segments_by_id ON segments (highest_id)",
    "CREATE INDEX segments_with_kept ON segments (kept_since) WHERE kept_since IS NOT NULL",
    "CREATE TABLE tree_nodes (until INTEGER NOT NULL, start INTEGER NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (until, start)) WITHOUT ROWID",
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
/** A row can hold 64 KB of action, and objects share an isolate's 128 MB. */
const MAX_PAGE_BYTES = 2 * 1024 * 1024;
const ROW_BYTES =
  "octet_length(entry) + octet_length(receipt) + ifnull(octet_length(action), 0) + ifnull(octet_length(notes), 0)";

/** One Durable Object's hash chain. */
export class Ledger {
  readonly archive: Archive;
  readonly #host: Host;
  #name: string | null;

  constructor(host: Host) {
    this.archive = new Archive(host);
    this.#host = host;
    this.#name = NAME.get(host.sql);
  }

  /** Names the ledger, unless it has a name already. */
  open(name: string): void {
    if (this.#name !== null) return;
    NAME.set(this.#host.sql, name);
    this.#name = name;
  }

  get isOpen(): boolean {
    return this.#name !== null;
  }

  /** Read from storage every time: a remembered head could outlive a transaction that rolled back. */
  head(): LedgerHead {
    if (this.#name === null) throw new Error("The ledger has not been opened.");
    // The last entry is never archived.
    const [last] = this.#host.sql.all<{ position: number; hash: string }>(
      "SELECT position, hash FROM entries ORDER BY position DESC LIMIT 1",
    );
    return { ledger: this.#name, size: last ? last.position + 1 : 0, head: last?.hash ?? null };
  }

  /** False only when it is certain that the ledger once ended in this head and has since lost it. */
  grewFrom({ size, head }: Omit<LedgerHead, "ledger">): boolean {
    return size <= this.archive.end() || this.hashes(size - 1, size)[0] === head;
  }

  /** The `current_hash` of each entry in a range that this object still holds. */
  hashes(from: number, until: number): string[] {
    const query = "SELECT hash FROM entries WHERE position >= ? AND position < ? ORDER BY position";
    return this.#host.sql.all<{ hash: string }>(query, from, until).map(({ hash }) => hash);
  }

  append(draft: ReceiptDraft, { action = null, notes, matched = true }: Attachments = {}): Receipt {
    const { keyring, clock, sql } = this.#host;
    const { signer } = keyring();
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

  /** Up to `limit` of the rows that this object still holds; fewer when they are large. `readRows` reads the archive too. */
  rows(from: number, limit: number): LedgerRow[] {
    const { sql } = this.#host;
    const page = "FROM entries WHERE position >= ? ORDER BY position LIMIT ?";
    const sizes = sql.all<{ bytes: number }>(
      `SELECT ${ROW_BYTES} AS bytes ${page}`,
      from,
      Math.max(limit, 0),
    );
    let [count, total] = [0, 0];
    for (const { bytes } of sizes) {
      total += bytes;
      if (count > 0 && total > MAX_PAGE_BYTES) break;
      count++;
    }
    return sql.all<LedgerRow>(`SELECT ${COLUMNS} ${page}`, from, count);
  }
}

export function recordedAt({ receipt }: LedgerRow): string {
  return JSON.parse(receipt).recorded_at;
}
