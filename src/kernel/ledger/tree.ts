import { signCheckpoint } from "../model/ledger/checkpoint.ts";
import { leafHash, nodeHash, rootOf, type Span, splitOf } from "../model/ledger/merkle.ts";
import type { Host } from "../runtime/host.ts";
import type { Sql } from "../runtime/sql.ts";
import type { Ledger } from "./ledger.ts";
import { readSignedRows } from "./reads.ts";

/** Only subtrees of at least this many leaves are stored: two rows for 256 entries. Smaller ones are hashed when asked for. */
export const BLOCK = 256;

/** Control or a shard. */
export interface LedgerScope extends Pick<Host, "sql" | "keyring"> {
  ledger: Ledger;
}

function storedNode(sql: Sql, [start, until]: Span): string | undefined {
  const query = "SELECT hash FROM tree_nodes WHERE until = ? AND start = ?";
  return sql.all<{ hash: string }>(query, until, start)[0]?.hash;
}

/** How many leaves the stored nodes cover. No entry beyond them may be archived. */
export function builtSize(sql: Sql): number {
  return sql.all<{ until: number | null }>("SELECT max(until) AS until FROM tree_nodes")[0]?.until ?? 0;
}

/** Stores the nodes of every block that has filled up. */
function growTree({ sql, ledger }: LedgerScope): void {
  const { size } = ledger.head();
  for (let until = builtSize(sql) + BLOCK; until <= size; until += BLOCK) {
    sql.transaction(() => {
      let node = rootOf(ledger.hashes(until - BLOCK, until).map(leafHash));
      for (let width = BLOCK; ; width *= 2) {
        sql.run("INSERT INTO tree_nodes VALUES (?, ?, ?)", until, until - width, node);
        const left = until % (2 * width) === 0 && storedNode(sql, [until - 2 * width, until - width]);
        if (!left) return;
        node = nodeHash(left, node);
      }
    });
  }
}

/** The `current_hash` of each entry in a range. */
export async function entryHashes(ledger: Ledger, [from, until]: Span): Promise<string[]> {
  const hashes: string[] = [];
  while (from + hashes.length < Math.min(until, ledger.archive.end())) {
    const rows = await readSignedRows(ledger, { from: from + hashes.length, until });
    hashes.push(...rows.map(({ entry }): string => JSON.parse(entry).current_hash));
  }
  return [...hashes, ...ledger.hashes(from + hashes.length, until)];
}

/** The root of each subtree. A proof reads at most two blocks of entries. */
export async function subtreeRoots(scope: LedgerScope, spans: Span[]): Promise<string[]> {
  growTree(scope);
  const blocks = new Map<number, string[]>();

  async function rootOfSpan(span: Span): Promise<string> {
    const [start, end] = span;
    const stored = storedNode(scope.sql, span);
    if (stored) return stored;
    if (end - start > BLOCK) {
      const middle = splitOf(span);
      return nodeHash(await rootOfSpan([start, middle]), await rootOfSpan([middle, end]));
    }
    const first = start - (start % BLOCK);
    const block = blocks.get(first) ?? (await entryHashes(scope.ledger, [first, first + BLOCK]));
    blocks.set(first, block);
    if (first + block.length < end) throw new Error(`The ledger has no entry ${end - 1}.`);
    return rootOf(block.slice(start - first, end - first).map(leafHash));
  }

  const roots: string[] = [];
  for (const span of spans) roots.push(await rootOfSpan(span));
  return roots;
}

/** Signs the ledger's first `size` entries. Signing them again gives the same text, so it is not stored. */
export async function checkpointAt(scope: LedgerScope, size: number): Promise<string> {
  const [root = ""] = await subtreeRoots(scope, [[0, size]]);
  return signCheckpoint({ ledger: scope.ledger.head().ledger, size, root }, scope.keyring().signer);
}
