import type { LedgerHead } from "../model/ledger/entry.ts";
import { consistencySpans, frontierSpans, inclusionSpans } from "../model/ledger/merkle.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import type { Ledger, LedgerRow } from "./ledger.ts";
import { positionAt, readSignedRows } from "./reads.ts";
import { checkpointAt, entryHashes, type LedgerScope, subtreeRoots } from "./tree.ts";

/** Times as receipts write them. `until` is not included. */
export interface Period {
  since?: string;
  until?: string;
}

/** The entries of a period, and what ties them to the rest of their ledger. */
export interface Excerpt extends LedgerHead {
  checkpoint: string;
  from: number;
  /** The head and the tree as they were before the entry `from`. */
  previousHash: string | null;
  frontier: string[];
}

async function headAt(ledger: Ledger, size: number): Promise<string | null> {
  return size === 0 ? null : ((await entryHashes(ledger, [size - 1, size]))[0] ?? null);
}

export async function excerptOf(scope: LedgerScope, { since, until }: Period): Promise<Excerpt> {
  const { ledger } = scope;
  const now = ledger.head();
  const size = until ? Math.min(now.size, await positionAt(ledger, until)) : now.size;
  const from = since ? Math.min(size, await positionAt(ledger, since)) : 0;
  return {
    ledger: now.ledger,
    size,
    head: await headAt(ledger, size),
    checkpoint: await checkpointAt(scope, size),
    from,
    previousHash: await headAt(ledger, from),
    frontier: await subtreeRoots(scope, frontierSpans(from)),
  };
}

export interface Inclusion {
  path: string[];
  checkpoint: string;
}

export async function inclusionOf(scope: LedgerScope, index: number): Promise<Inclusion> {
  const { size } = scope.ledger.head();
  return {
    path: await subtreeRoots(scope, inclusionSpans(index, size)),
    checkpoint: await checkpointAt(scope, size),
  };
}

function sizeOf(ledger: Ledger): number {
  return ledger.isOpen ? ledger.head().size : 0;
}

export interface Growth {
  from: number;
  to: number;
}

export async function consistencyOf(scope: LedgerScope, { from, to }: Growth): Promise<string[] | Refusal> {
  const size = sizeOf(scope.ledger);
  if (to > size) return refuse("conflict", `The ledger has ${size} entries, not ${to}.`);
  return subtreeRoots(scope, consistencySpans(from, to));
}

export interface Following {
  /** Null stands for the ledger's present end. */
  from: number | null;
  limit: number;
}

/** The entries after a follower's position, and its next position. */
export async function follow(
  { ledger }: LedgerScope,
  following: Following,
): Promise<{ rows: LedgerRow[]; next: number } | Refusal> {
  const size = sizeOf(ledger);
  const from = following.from ?? size;
  if (from > size) {
    const detail = `The cursor is at entry ${from} of a ledger that has ${size}. It is another gateway's, or the ledger was restored from a backup.`;
    return refuse("conflict", detail);
  }
  const rows = await readSignedRows(ledger, { from, until: from + following.limit });
  return { rows, next: from + rows.length };
}
