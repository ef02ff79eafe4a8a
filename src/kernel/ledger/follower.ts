import type { ControlSnapshot } from "../control/snapshot.ts";
import type { Home } from "../model/ids.ts";
import type { CallNotes } from "../model/ledger/notes.ts";
import type { Receipt } from "../model/ledger/receipt.ts";
import type { Host } from "../runtime/host.ts";
import type { Ledger } from "./ledger.ts";
import { type Range, readRows, readSignedRows } from "./reads.ts";

/** Control or a shard, to the jobs that work on either one's ledger. */
export interface LedgerOwner extends Host {
  readonly home: Home;
  readonly ledger: Ledger;
  /** At most a few seconds old. */
  recentSnapshot(): Promise<ControlSnapshot>;
  /** Runs a transaction. If it writes, the alarm jobs run again soon. */
  commit<Result>(work: () => Result): Result | Promise<Result>;
}

export interface LedgerRecord {
  position: number;
  receipt: Receipt;
  /** Empty once they have been erased. */
  notes: CallNotes;
}

export interface Batch {
  records: LedgerRecord[];
  /** Where the following batch begins. */
  next: number;
}

/** The start of a range that is not empty. */
export async function readBatch(ledger: Ledger, range: Range): Promise<Batch> {
  const rows = await readRows(ledger, range);
  if (rows[0]?.position !== range.from) throw new Error(`The ledger has no entry ${range.from}.`);
  const records = rows.map(({ position, receipt, notes }) => ({
    position,
    receipt: JSON.parse(receipt),
    notes: JSON.parse(notes ?? "{}"),
  }));
  return { records, next: range.from + rows.length };
}

/** The signed text of the receipts at some positions. One that the ledger does not have is left out. */
export async function receiptsAt(ledger: Ledger, positions: number[]): Promise<string[]> {
  const { size } = ledger.head();
  const texts: string[] = [];
  let wanted = positions.filter((position) => position < size).sort((a, b) => a - b);
  while (wanted[0] !== undefined) {
    const from = wanted[0];
    // A segment of the archive is read whole, so all that is wanted of it is taken at once.
    const reach = ledger.archive.segmentAt(from)?.until ?? from + 1;
    const near = wanted.filter((position) => position < reach);
    const rows = await readSignedRows(ledger, { from, until: Math.max(...near) + 1 });
    texts.push(...rows.filter(({ position }) => near.includes(position)).map(({ receipt }) => receipt));
    wanted = wanted.filter((position) => position >= reach);
  }
  return texts;
}
