import { ask, type CallerContext } from "../context.ts";
import { LEDGER_PREFIX, SHARD_COUNT } from "../control/snapshot.ts";
import type { Home } from "../model/ids.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { quoted } from "../model/text.ts";
import { askControl, SHARD_NAME_PREFIX } from "../runtime/stubs.ts";
import type { Excerpt, Growth, Period } from "./excerpt.ts";
import type { LedgerRow } from "./ledger.ts";

/** Shared among the ledgers, so that a page from many shards still fits in a Worker. */
const ENTRIES_A_PAGE = 2000;
const CURSOR = /^(c|\d{1,4})-(\d{1,15})$/;

export interface HomedExcerpt extends Excerpt {
  home: Home;
}

async function shardExcerpt(context: CallerContext, home: number, period: Period): Promise<HomedExcerpt> {
  await ask(context, home, "awaitSettled", null);
  // Takes a lease, which names a new ledger and finds out a restored one.
  await ask(context, home, "confirmEpoch", null);
  return { home, ...(await ask(context, home, "ledgerExcerpt", period)) };
}

/** Every ledger as it is now. Control's comes first and is read last, so that it explains all that the shards hold. */
export async function excerpts(context: CallerContext, period: Period = {}): Promise<HomedExcerpt[]> {
  const shards = await Promise.all(
    context.snapshot.shards.map((shard) => shardExcerpt(context, shard, period)),
  );
  return [{ home: "control", ...(await askControl(context.stubs, "ledgerExcerpt", period)) }, ...shards];
}

function homes({ snapshot }: CallerContext): Home[] {
  return ["control", ...snapshot.shards];
}

export function ledgerName({ snapshot }: CallerContext, home: Home): string {
  return `${snapshot.get(LEDGER_PREFIX)}/${home === "control" ? home : SHARD_NAME_PREFIX + home}`;
}

export async function consistencyProof(
  context: CallerContext,
  ledger: string,
  growth: Growth,
): Promise<string[] | Refusal> {
  const home = homes(context).find((one) => ledgerName(context, one) === ledger);
  if (home === undefined) return refuse("not_found", `There is no ledger ${quoted(ledger)}.`);
  return home === "control"
    ? askControl(context.stubs, "ledgerConsistency", growth)
    : ask(context, home, "ledgerConsistency", growth);
}

/** A cursor is a position in each ledger, as in `c-12.0-340.1-7`. A ledger that it lacks is newer than it. */
function readCursor(context: CallerContext, cursor: string): Map<string, number> | Refusal {
  const positions = new Map<string, number>();
  for (const part of cursor.split(".")) {
    const [, label, position] = CURSOR.exec(part) ?? [];
    if (!label || positions.has(label))
      return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
    if (label !== "c" && Number(label) >= context.snapshot.get(SHARD_COUNT))
      return refuse("conflict", `The cursor names shard ${label}, which this gateway does not have.`);
    positions.set(label, Number(position));
  }
  return positions;
}

/** The entries after a cursor, each ledger's in order. The cursor `end` skips all that there are now. */
export async function entriesAfter(
  context: CallerContext,
  cursor = "c-0",
): Promise<{ rows: LedgerRow[]; next: string } | Refusal> {
  const positions = cursor === "end" ? null : readCursor(context, cursor);
  if (isRefusal(positions)) return positions;
  const limit = Math.ceil(ENTRIES_A_PAGE / homes(context).length);
  const pages = await Promise.all(
    homes(context).map(async (home) => {
      const label = home === "control" ? "c" : String(home);
      const following = { from: positions && (positions.get(label) ?? 0), limit };
      const page = await (home === "control"
        ? askControl(context.stubs, "followLedger", following)
        : ask(context, home, "followLedger", following));
      return isRefusal(page) ? page : { rows: page.rows, next: `${label}-${page.next}` };
    }),
  );
  const read = pages.flatMap((page) => (isRefusal(page) ? [] : page));
  return (
    pages.find(isRefusal) ?? {
      rows: read.flatMap(({ rows }) => rows),
      next: read.map(({ next }) => next).join("."),
    }
  );
}
