import type { Ledger, LedgerRow } from "./ledger.ts";

const PAGE_SIZE = 500;

export interface Range {
  from: number;
  until: number;
}

/** The start of a range of a ledger, as lines of an export. `next` is where the following page begins. */
export function exportPage(ledger: Ledger, { from, until }: Range): { text: string; next: number } {
  const rows = ledger.rows(from, Math.min(PAGE_SIZE, until - from));
  if (rows[0]?.position !== from) throw new Error(`The ledger has no entry ${from}.`);
  const text = rows.map(({ entry, receipt }) => `{"entry":${entry},"receipt":${receipt}}\n`).join("");
  return { text, next: from + rows.length };
}

export function findRow(ledger: Ledger, id: string): LedgerRow | null {
  return ledger.find(id) ?? null;
}

/** The first rows of a range, with what is kept beside them. Ask again from after the last for more. */
export async function readRows(ledger: Ledger, { from, until }: Range): Promise<LedgerRow[]> {
  return ledger.rows(from, Math.min(PAGE_SIZE, until - from));
}
