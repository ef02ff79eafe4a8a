import { ask, type CallerContext } from "../../kernel/context.ts";
import type { LedgerRow } from "../../kernel/ledger/ledger.ts";
import { BLOCK } from "../../kernel/ledger/tree.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";

export interface ScannedRow extends Pick<LedgerRow, "action" | "notes"> {
  receipt: Receipt;
}

export interface ScanRequest {
  /** The `next` of an earlier scan. */
  cursor?: string;
  since?: string;
  /** It stops at the end of the window in which it has read this many entries. */
  limit: number;
}

async function headOf(context: CallerContext, shard: number): Promise<number> {
  await ask(context, shard, "awaitSettled", null);
  return (await ask(context, shard, "ledgerHead", null)).size;
}

/** Back to the start of a block, so that each archived segment is fetched once. */
async function windowBefore(context: CallerContext, shard: number, until: number): Promise<LedgerRow[]> {
  const rows: LedgerRow[] = [];
  for (let from = Math.max(0, Math.ceil(until / BLOCK) - 1) * BLOCK; from < until; ) {
    const page = await ask(context, shard, "ledgerRows", { from, until });
    if (page.length === 0) throw new Error(`Shard ${shard} has no entry ${from}.`);
    rows.push(...page);
    from += page.length;
  }
  return rows;
}

/**
 * Hands over the shards' entries a window at a time, each ledger from its newest back, and holds none.
 * `next` is how many entries of each are left, or null when there are none.
 */
export async function scanLedgers(
  context: CallerContext,
  { cursor, since, limit }: ScanRequest,
  take: (row: ScannedRow) => void | Promise<void>,
): Promise<{ next: string | null } | Refusal> {
  const heads = await Promise.all(context.snapshot.shards.map((shard) => headOf(context, shard)));
  const left = cursor?.split(".").map((count) => (/^\d+$/.test(count) ? Number(count) : Number.NaN)) ?? heads;
  if (!left.every((count, shard) => count <= (heads[shard] ?? -1)))
    return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
  const earliest = since ? Date.parse(since) : 0;
  const isDone = (): boolean => left.every((count) => count === 0);

  for (let read = 0; read < limit && !isDone(); ) {
    for (const [shard, until] of left.entries()) {
      const rows = await windowBefore(context, shard, until);
      read += rows.length;
      left[shard] = until - rows.length;
      for (const { action, notes, ...row } of rows.reverse()) {
        const receipt: Receipt = JSON.parse(row.receipt);
        if (Date.parse(receipt.recorded_at) >= earliest) await take({ receipt, action, notes });
        else left[shard] = 0;
      }
    }
  }
  return { next: isDone() ? null : left.join(".") };
}
