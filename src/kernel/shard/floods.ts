import { gateReceipt } from "../ledger/gate-receipt.ts";
import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { MINUTE, timestamp } from "../model/time.ts";
import { documents, type Schema } from "../runtime/sql.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

/** A caller may be refused this often in a burst, and once a second after that, with a receipt each. */
export const REFUSAL_RATE = { burst: 1000, perSecond: 1 };
const SUMMARY_WINDOW = MINUTE;

export const floodsSchema: Schema = {
  name: "floods",
  steps: [
    "CREATE TABLE floods (caller TEXT PRIMARY KEY, ends_at INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
  ],
};

interface Flood {
  caller: string;
  receiptId: string;
  since: number;
  counts: Record<string, number>;
}

function floodReceipt(shard: ShardScope, caller: string, facts: Partial<ReceiptDraft>): ReceiptDraft {
  const event = {
    home: shard.home,
    now: shard.clock.now(),
    requester: caller,
    operation: "gate.flood",
  } as const;
  return gateReceipt(event, {
    execution_status: "not_executed",
    executed_at: null,
    refusal: "rate_limited",
    ...facts,
  });
}

/** Counts a refusal under one receipt for the whole minute, which a receipt with the totals then supersedes. */
export function summariseRefusal(shard: LeasedShard, caller: string, refusal: Refusal): Refusal {
  const { sql, now } = shard;
  const flood = documents<Flood>(sql, "SELECT doc FROM floods WHERE caller = ?", caller)[0] ?? {
    caller,
    receiptId: shard.ledger.append(floodReceipt(shard, caller, {})).id,
    since: now,
    counts: {},
  };
  flood.counts[refusal.refused] = (flood.counts[refusal.refused] ?? 0) + 1;
  sql.run(
    "INSERT OR REPLACE INTO floods VALUES (?, ?, ?)",
    caller,
    flood.since + SUMMARY_WINDOW,
    JSON.stringify(flood),
  );
  // A call that ran must never be answered as if it had not.
  if (refusal.refused === "already_executed" || refusal.refused === "outcome_unknown")
    return { ...refusal, receiptId: flood.receiptId };
  const detail = `Too many of this caller's requests have been refused. Stop repeating them. This one was ${refusal.refused}.`;
  return refuse("rate_limited", detail, { receiptId: flood.receiptId, earlier: refusal.earlier });
}

export async function closeFloods(shard: ShardScope): Promise<number | null> {
  const { sql, clock, ledger } = shard;
  return shard.commit(() => {
    for (const { caller, receiptId, since, counts } of documents<Flood>(
      sql,
      "SELECT doc FROM floods WHERE ends_at <= ?",
      clock.now(),
    )) {
      ledger.append(
        floodReceipt(shard, caller, {
          supersedes: receiptId,
          requested_at: timestamp(since),
          details: { refusals: counts },
        }),
      );
      sql.run("DELETE FROM floods WHERE caller = ?", caller);
    }
    return sql.all<{ at: number | null }>("SELECT min(ends_at) AS at FROM floods")[0]?.at ?? null;
  });
}
