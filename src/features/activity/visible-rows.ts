import { shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { ownsAgent, seesAll } from "../../kernel/visibility.ts";
import { type IndexQuery, queryIndex } from "./search-index/index-query.ts";
import type { IndexedReceipt, IndexKey } from "./search-index/index-rows.ts";

/** One search looks at 5,000 receipts of other people's actions at most. */
const [ROWS_A_ROUND, MAX_ROUNDS] = [500, 10];

async function seenActions(context: CallerContext, ids: string[]): Promise<Set<string>> {
  const person = context.caller.id;
  const byShard = Map.groupBy(new Set(ids), (id) => shardOf(context, id));
  const seen = await Promise.all(
    [...byShard].map(([shard, ids]) =>
      shard === null ? [] : ask(context, shard, "actionsSeenBy", { person, ids }),
    ),
  );
  return new Set(seen.flat());
}

/**
 * The matches that the caller may see. Who may decide an action depends on today's roles and rules, which
 * the index does not know, so the shards are asked. `stoppedAt` is set if it gave up before it had enough.
 */
export async function visibleRows(
  context: CallerContext,
  query: IndexQuery,
): Promise<{ rows: IndexedReceipt[]; stoppedAt?: IndexKey }> {
  const { env, snapshot, caller } = context;
  if (seesAll(snapshot, caller)) return { rows: await queryIndex(env.DB, query) };
  const own = [caller.id, ...[...snapshot.principals.keys()].filter((id) => ownsAgent(snapshot, caller, id))];
  const isOwn = ({ requester }: IndexedReceipt): boolean => own.includes(requester);
  const rows: IndexedReceipt[] = [];
  let { before } = query;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const page = await queryIndex(env.DB, { ...query, ownOrActions: own, before, limit: ROWS_A_ROUND });
    const seen = await seenActions(
      context,
      page.flatMap((row) => (isOwn(row) ? [] : (row.action_id ?? []))),
    );
    rows.push(...page.filter((row) => isOwn(row) || seen.has(row.action_id ?? "")));
    const last = page[ROWS_A_ROUND - 1];
    if (!last || rows.length >= query.limit) return { rows };
    before = last;
  }
  return { rows, stoppedAt: before };
}
