import type { QueueLengths } from "../../../app/backlog.ts";
import { type LedgerOwner, readBatch } from "../../../kernel/ledger/follower.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { metaValue } from "../../../kernel/runtime/meta.ts";
import type { Sql } from "../../../kernel/runtime/sql.ts";
import { followErasure } from "./index-erasure.ts";
import { addToIndex } from "./index-writes.ts";

/** How many entries D1 last reported. D1's count wins, so an emptied or rolled-back index refills. */
const INDEXED = metaValue("indexed_entries", 0);
const LONGEST_RUN = 10 * SECOND;

export function restartIndexing(sql: Sql): void {
  INDEXED.set(sql, 0);
}

async function addNextBatch(owner: LedgerOwner, until: number): Promise<void> {
  const { sql, ledger, env, home, clock } = owner;
  const keptSince = clock.now() - (await owner.recentSnapshot()).policy.settings.retention.actions;
  const from = INDEXED.get(sql);
  const batch = await readBatch(ledger, { from, until });
  const indexed = await addToIndex(env.DB, {
    ...batch,
    home,
    from,
    ledgerSize: ledger.head().size,
    keptSince,
  });
  for (const { receipt } of batch.records)
    if (receipt.operation === "gate.erase" && receipt.refusal === null) await followErasure(owner, receipt);
  // Outside a commit, which would run every alarm job again for nothing. A rebuild may have begun meanwhile.
  if (INDEXED.get(sql) === from) INDEXED.set(sql, indexed);
}

/** Entries that arrive meanwhile wait for the next run, which keeps batches large under steady traffic. */
export async function fillIndex(owner: LedgerOwner): Promise<number | null> {
  const { sql, ledger, clock } = owner;
  if (!ledger.isOpen) return null;
  const { size } = ledger.head();
  const stopAt = clock.now() + LONGEST_RUN;
  while (INDEXED.get(sql) < size) {
    if (clock.now() >= stopAt) return clock.now();
    await addNextBatch(owner, size);
  }
  return null;
}

export const indexBacklog: QueueLengths = ({ sql, ledger }) => ({
  search_index: ledger.head().size - INDEXED.get(sql),
});
