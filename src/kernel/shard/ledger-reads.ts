import {
  consistencyOf,
  type Excerpt,
  excerptOf,
  follow,
  type Inclusion,
  inclusionOf,
  type Period,
} from "../ledger/excerpt.ts";
import { findRow, type Range, readRows, readSignedRows } from "../ledger/reads.ts";
import { SECOND } from "../model/time.ts";
import { recordUpTo } from "./checkpoints.ts";
import { leased, type ShardScope, unleased } from "./scope.ts";

const RECEIPT_WAIT = 3 * SECOND;
const EXPORT_WAIT = SECOND;

/** Settling does not delay a reply, so whoever asks straight afterwards may be a moment early. */
function settled({ waiters, attempts }: ShardScope, id: string, milliseconds: number): Promise<boolean> {
  return waiters.until(id, milliseconds, () => {
    const attempt = attempts.find(id);
    return !attempt || attempt.task !== undefined;
  });
}

/** A restored shard still answers: its checkpoint is the evidence. */
async function recordedExcerpt(shard: ShardScope, period: Period): Promise<Excerpt> {
  const excerpt = await excerptOf(shard, period);
  await recordUpTo(shard, excerpt.size);
  return excerpt;
}

async function recordedInclusion(shard: ShardScope, index: number): Promise<Inclusion> {
  const inclusion = await inclusionOf(shard, index);
  await recordUpTo(shard, shard.ledger.head().size);
  return inclusion;
}

export const shardLedgerReads = {
  ledgerHead: leased(({ ledger }, _input: null) => ledger.head()),
  ledgerExcerpt: unleased(recordedExcerpt),
  ledgerInclusion: unleased(recordedInclusion),
  ledgerConsistency: unleased(consistencyOf),
  followLedger: unleased(follow),
  signedRows: unleased(({ ledger }, range: Range) => readSignedRows(ledger, range)),
  ledgerRows: unleased(({ ledger }, range: Range) => readRows(ledger, range)),
  findRow: unleased(async (shard, { id }: { id: string }) => {
    await settled(shard, id, RECEIPT_WAIT);
    return findRow(shard.ledger, id);
  }),
  awaitSettled: unleased(async (shard, _input: null) => {
    await Promise.all(shard.attempts.list().map(({ id }) => settled(shard, id, EXPORT_WAIT)));
  }),
};
