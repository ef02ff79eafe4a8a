import { isRefusal, type Refusal } from "../../core/refusal.ts";
import { indexedSizes } from "../../state/activity/index-reads.ts";
import { emptyIndex } from "../../state/activity/index-writes.ts";
import type { Changed } from "../../state/control/change.ts";
import { askControl } from "../../state/links.ts";
import { actorOf, ask, revisit, type Visit } from "../visit.ts";
import { indexUnavailable } from "./search.ts";

export interface IndexProgress {
  ledger: string;
  size: number;
  indexed: number;
}

export async function indexProgress(visit: Visit): Promise<IndexProgress[] | Refusal> {
  // Read before the heads, so that the index is ahead of a ledger only if that ledger was restored.
  const sizes = await indexedSizes(visit.env.DB).catch(indexUnavailable);
  if (isRefusal(sizes)) return sizes;
  return Promise.all(
    ["control" as const, ...visit.directory.shards].map(async (home) => {
      const { ledger, size } = await (home === "control"
        ? askControl(visit.links, "ledgerHead", null)
        : ask(visit, home, "ledgerHead", null));
      return { ledger, size, indexed: sizes.get(String(home)) ?? 0 };
    }),
  );
}

/** Empties the index, and has every ledger fill it again in the background. */
export async function rebuildIndex(visit: Visit): Promise<Changed<null> | Refusal> {
  const changed = await askControl(visit.links, "recordIndexRebuild", { actor: actorOf(visit), input: null });
  if (isRefusal(changed)) return changed;
  const emptied = await emptyIndex(visit.env.DB).catch(indexUnavailable);
  if (isRefusal(emptied)) return emptied;
  await askControl(visit.links, "restartIndexing", null);
  const restarted = await revisit(visit, (later) =>
    Promise.all(later.directory.shards.map((shard) => ask(later, shard, "restartIndexing", null))),
  );
  return isRefusal(restarted) ? restarted : changed;
}
