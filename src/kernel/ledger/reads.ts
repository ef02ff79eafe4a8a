import { type Ledger, type LedgerRow, recordedAt } from "./ledger.ts";

const PAGE_SIZE = 500;

export interface Range {
  from: number;
  until: number;
}

/** The first rows of a range, with what is kept beside them. Ask again from after the last for more. */
export async function readRows(ledger: Ledger, { from, until }: Range): Promise<LedgerRow[]> {
  const segment = ledger.archive.segmentAt(from);
  if (!segment) return ledger.rows(from, Math.min(PAGE_SIZE, until - from));
  return (await ledger.archive.rows(segment)).filter(({ position }) => position >= from && position < until);
}

/** The same without what is kept beside them, which saves a read from R2. */
export async function readSignedRows(ledger: Ledger, { from, until }: Range): Promise<LedgerRow[]> {
  const segment = ledger.archive.segmentAt(from);
  if (!segment)
    return (await readRows(ledger, { from, until })).map((row) => ({ ...row, action: null, notes: null }));
  const rows = await ledger.archive.signedRows(segment);
  return rows.filter(({ position }) => position >= from && position < until);
}

export async function findRow(ledger: Ledger, id: string): Promise<LedgerRow | null> {
  const recent = ledger.find(id);
  if (recent) return recent;
  for (const segment of ledger.archive.segmentsSpanning(id)) {
    const row = (await ledger.archive.rows(segment)).find((one) => one.id === id);
    if (row) return row;
  }
  return null;
}

/** The position of the first entry recorded at or after a time, or the ledger's size if there is none. */
export async function positionAt(ledger: Ledger, time: string): Promise<number> {
  const segment = ledger.archive.firstSegmentReaching(time);
  if (segment) {
    const rows = await ledger.archive.signedRows(segment);
    return rows.find((row) => recordedAt(row) >= time)?.position ?? segment.until;
  }
  let [low, high] = [ledger.archive.end(), ledger.head().size];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const [row] = ledger.rows(middle, 1);
    if (row && recordedAt(row) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
