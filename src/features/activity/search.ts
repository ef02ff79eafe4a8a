import { shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { homeOf } from "../../kernel/model/ids.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { askControl, StaleEpoch } from "../../kernel/runtime/stubs.ts";
import { momentOf, type ReceiptFilters } from "./model/search.ts";
import type { IndexedReceipt, IndexKey } from "./search-index/index-rows.ts";
import { visibleRows } from "./visible-rows.ts";

export interface ReceiptSearch extends ReceiptFilters {
  cursor?: string;
  limit: number;
}

export interface Found<Item> {
  items: Item[];
  next: string | null;
}

export function indexUnavailable(error: unknown): Refusal {
  logFault("index", error);
  return refuse(
    "unavailable",
    "The search index (D1) did not answer. Calls, approvals, kills and look-ups by id do not depend on it.",
  );
}

function readCursor(cursor: string): IndexKey | null {
  const [, at, home, position] = /^(\d{1,16})\.(\w{1,8})\.(\d{1,16})$/.exec(cursor) ?? [];
  return home ? { at: Number(at), home, position: Number(position) } : null;
}

/** Newest first, from the index alone. It follows the ledgers by about a second. */
export async function searchIndex(
  context: CallerContext,
  { cursor, limit, ...filters }: ReceiptSearch,
): Promise<Found<IndexedReceipt> | Refusal> {
  const { clock } = context;
  const since = filters.since ? momentOf(filters.since, clock.now()) : 0;
  const until = filters.until ? momentOf(filters.until, clock.now()) : Number.MAX_SAFE_INTEGER;
  if (until < since) return refuse("bad_request", "The search ends (until) before it begins (since).");
  const end = { at: until, home: "", position: 0 };
  const resumed = cursor ? readCursor(cursor) : end;
  if (!resumed) return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
  const before = resumed.at < until ? resumed : end;
  const query = { ...filters, since, before, limit: limit + 1 };
  const found = await visibleRows(context, query).catch((error) => {
    if (error instanceof StaleEpoch) throw error;
    return indexUnavailable(error);
  });
  if (isRefusal(found)) return found;
  const { rows, stoppedAt } = found;
  const last = rows.length > limit ? rows[limit - 1] : stoppedAt;
  return { items: rows.slice(0, limit), next: last ? `${last.at}.${last.home}.${last.position}` : null };
}

async function signedTexts(context: CallerContext, rows: IndexedReceipt[]): Promise<string[]> {
  const id = rows[0]?.id ?? "";
  const positions = rows.map(({ position }) => position);
  if (homeOf(id) === "control") return askControl(context.stubs, "receiptsAt", positions);
  const shard = shardOf(context, id);
  return shard === null ? [] : ask(context, shard, "receiptsAt", positions);
}

/** The index gives only positions. Each receipt is read from its ledger, so a wrong index cannot forge one. */
export async function searchReceipts(
  context: CallerContext,
  search: ReceiptSearch,
): Promise<Found<Receipt> | Refusal> {
  const found = await searchIndex(context, search);
  if (isRefusal(found)) return found;
  const byLedger = [...Map.groupBy(found.items, ({ home }) => home).values()];
  const texts = await Promise.all(byLedger.map((rows) => signedTexts(context, rows)));
  const receipts = texts.flat().map((text): Receipt => JSON.parse(text));
  const byId = new Map(receipts.map((receipt) => [receipt.id, receipt]));
  return { items: found.items.flatMap(({ id }) => byId.get(id) ?? []), next: found.next };
}
