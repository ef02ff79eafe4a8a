// Runs the search index's own functions on D1, with no ledger behind it.
import { clearOldTexts, dropOldReceipts } from "../../../src/features/activity/search-index/index-ageing.ts";
import { eraseIndexed } from "../../../src/features/activity/search-index/index-erasure.ts";
import { queryIndex } from "../../../src/features/activity/search-index/index-query.ts";
import { busiestAgents } from "../../../src/features/activity/search-index/index-reads.ts";
import { addToIndex } from "../../../src/features/activity/search-index/index-writes.ts";

export class Control {}
export class Shard {}

let rowsWritten = null;

/** Adds up what D1 says that it will bill. */
function countWrites(database) {
  rowsWritten = 0;
  for (const [object, method] of [
    [database, "batch"],
    [database.prepare("SELECT 1"), "run"],
  ]) {
    const prototype = Object.getPrototypeOf(object);
    const real = prototype[method];
    prototype[method] = async function (...args) {
      const answer = await real.apply(this, args);
      for (const { meta } of [answer].flat()) rowsWritten += meta.rows_written;
      return answer;
    };
  }
}

const TABLES = ["receipts", "receipt_packs", "call_counts", "agent_counts", "key_uses", "indexed_ledgers"];

const commands = {
  addToIndex,
  queryIndex,
  eraseIndexed,
  busiestAgents,
  empty: (database) => database.batch(TABLES.map((table) => database.prepare(`DELETE FROM ${table}`))),
  async age(database, keptSince, searchableSince) {
    for (let cleared = 0; cleared < keptSince; ) cleared = await clearOldTexts(database, cleared, keptSince);
    while (await dropOldReceipts(database, searchableSince));
  },
  targetsLeft: (database) =>
    database
      .prepare("SELECT count(*) AS count FROM receipt_packs WHERE targets <> '' OR instr(calls, 'ch_')")
      .first("count"),
  largestPack: (database) =>
    database.prepare("SELECT max(octet_length(calls || names)) AS bytes FROM receipt_packs").first("bytes"),
  takeRowsWritten() {
    const taken = rowsWritten;
    rowsWritten = 0;
    return taken;
  },
};

export default {
  async fetch(request, { DB }) {
    if (rowsWritten === null) countWrites(DB);
    const [name, ...args] = await request.json();
    return Response.json((await commands[name](DB, ...args)) ?? null);
  },
};
