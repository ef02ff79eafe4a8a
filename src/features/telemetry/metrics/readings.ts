import type { ControlScope } from "../../../kernel/control/scope.ts";
import { type LedgerOwner, readBatch } from "../../../kernel/ledger/follower.ts";
import { sleep } from "../../../kernel/runtime/clock.ts";
import { metaValue } from "../../../kernel/runtime/meta.ts";
import { type ShardScope, unleased } from "../../../kernel/shard/scope.ts";
import { fullness } from "../../../kernel/shard/storage.ts";
import { countRecord, pruned, sumOf, type Tally } from "./tally.ts";

/** Two minutes of a shard at 250 calls a second. */
const MAX_ENTRIES_A_SCRAPE = 30_000;

interface Counted {
  /** The position of the first entry that is not in the tally. */
  until: number;
  skipped: number;
  tally: Tally;
}

const COUNTED = metaValue<Counted | null>("metrics", null);

/** A scrape counts the entries since the last and writes one row, so a call costs nothing and a crash loses no count. */
async function countNewEntries({ sql, ledger, clock }: ShardScope, upstreams: Set<string>): Promise<Counted> {
  const earlier = COUNTED.get(sql);
  const { size } = ledger.head();
  const tally = pruned(earlier?.tally ?? {}, upstreams);
  if (earlier?.until === size) return { ...earlier, tally };
  const start = Math.max(earlier?.until ?? 0, size - MAX_ENTRIES_A_SCRAPE);
  for (let from = start; from < size; ) {
    const { records, next } = await readBatch(ledger, { from, until: size });
    for (const record of records) countRecord(tally, record, upstreams);
    from = next;
    // Lets calls in between the batches.
    if (from < size) await sleep(clock, 1);
  }
  // Another scrape may have got further meanwhile, and a counter must not go back.
  const latest = COUNTED.get(sql);
  if (latest && latest.until >= size) return { ...latest, tally: pruned(latest.tally, upstreams) };
  const counted = { until: size, skipped: earlier ? earlier.skipped + start - earlier.until : 0, tally };
  COUNTED.set(sql, counted);
  return counted;
}

export interface LedgerReading {
  entries: number;
  bytes: number;
  backlog: Record<string, number>;
}

export interface ShardReading extends LedgerReading, Omit<Counted, "until"> {
  fullness: number;
  inFlight: number;
  waiting: number;
  /** Of the action that has waited longest, in milliseconds. */
  waitingFor: number;
}

function readLedger(owner: LedgerOwner): LedgerReading {
  const { ledger, features } = owner;
  const bytes = owner.databaseSize();
  if (!ledger.isOpen) return { entries: 0, bytes, backlog: {} };
  return {
    entries: ledger.head().size,
    bytes,
    backlog: sumOf(features.map(({ backlog }) => backlog?.(owner) ?? {})),
  };
}

async function readShard(shard: ShardScope, upstreams: string[]): Promise<ShardReading> {
  const { sql, clock, ledger } = shard;
  const { tally, skipped } = ledger.isOpen
    ? await countNewEntries(shard, new Set(upstreams))
    : { tally: {}, skipped: 0 };
  const now = clock.now();
  const [waiting] = sql.all<{ count: number; since: number | null }>(
    "SELECT count(*) AS count, min(created_at) AS since FROM actions WHERE status = 'pending' AND ends_at > ?",
    now,
  );
  return {
    ...readLedger(shard),
    tally,
    skipped,
    fullness: fullness(shard),
    inFlight: shard.attempts.list().length,
    waiting: waiting?.count ?? 0,
    waitingFor: now - (waiting?.since ?? now),
  };
}

export const shardMetrics = { readMetrics: unleased(readShard) };
export const controlMetrics = { readMetrics: (control: ControlScope, _input: null) => readLedger(control) };

type ShardMetrics = typeof shardMetrics;
type ControlMetrics = typeof controlMetrics;

declare module "../../../kernel/shard/operations.ts" {
  interface ShardOperations extends ShardMetrics {}
}

declare module "../../../kernel/control/operations.ts" {
  interface ControlOperations extends ControlMetrics {}
}
