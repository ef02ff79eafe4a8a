import { SECOND } from "../../core/time.ts";
import { exportPage, findRow, type Range, readRows } from "../ledger/reads.ts";
import { attemptIds, findAttempt } from "./attempts.ts";
import { gated, type ShardScope, ungated } from "./scope.ts";

const RECEIPT_WAIT = 3 * SECOND;
const EXPORT_WAIT = SECOND;

/** Settling does not delay a reply, so whoever asks straight afterwards may be a moment early. */
function settled({ waiters, sql }: ShardScope, id: string, milliseconds: number): Promise<boolean> {
  return waiters.until(id, milliseconds, () => !findAttempt(sql, id));
}

export const shardLedgerReads = {
  ledgerHead: gated(({ ledger }, _input: null) => ledger.head()),
  exportPage: ungated(({ ledger }, range: Range) => exportPage(ledger, range)),
  ledgerRows: ungated(({ ledger }, range: Range) => readRows(ledger, range)),
  findRow: ungated(async (shard, { id }: { id: string }) => {
    await settled(shard, id, RECEIPT_WAIT);
    return findRow(shard.ledger, id);
  }),
  awaitSettled: ungated(async (shard, _input: null) => {
    await Promise.all(attemptIds(shard.sql, shard.clock.now()).map((id) => settled(shard, id, EXPORT_WAIT)));
  }),
};
