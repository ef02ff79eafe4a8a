import { askChange } from "../../app/changes.ts";
import { ask, type CallerContext, retryIfStale } from "../../kernel/context.ts";
import type { Changed } from "../../kernel/control/change.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { indexUnavailable } from "./search.ts";
import { indexedSizes } from "./search-index/index-reads.ts";
import { emptyIndex } from "./search-index/index-writes.ts";

export interface IndexProgress {
  ledger: string;
  size: number;
  indexed: number;
}

export async function indexProgress(context: CallerContext): Promise<IndexProgress[] | Refusal> {
  // Read before the heads, so that the index is ahead of a ledger only if that ledger was restored.
  const sizes = await indexedSizes(context.env.DB).catch(indexUnavailable);
  if (isRefusal(sizes)) return sizes;
  return Promise.all(
    ["control" as const, ...context.snapshot.shards].map(async (home) => {
      const { ledger, size } = await (home === "control"
        ? askControl(context.stubs, "ledgerHead", null)
        : ask(context, home, "ledgerHead", null));
      return { ledger, size, indexed: sizes.get(String(home)) ?? 0 };
    }),
  );
}

/** Empties the index, and has every ledger fill it again in the background. */
export async function rebuildIndex(context: CallerContext): Promise<Changed<null> | Refusal> {
  const changed = await askChange(context, "recordIndexRebuild", null);
  if (isRefusal(changed)) return changed;
  const emptied = await emptyIndex(context.env.DB).catch(indexUnavailable);
  if (isRefusal(emptied)) return emptied;
  await askControl(context.stubs, "restartIndexing", null);
  const restarted = await retryIfStale(context, (later) =>
    Promise.all(later.snapshot.shards.map((shard) => ask(later, shard, "restartIndexing", null))),
  );
  return isRefusal(restarted) ? restarted : changed;
}
