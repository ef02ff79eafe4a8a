import { ask, type CallerContext } from "../../kernel/context.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { indexUnavailable } from "./search.ts";
import { indexedSizes } from "./search-index/index-reads.ts";

export interface IndexProgress {
  ledger: string;
  size: number;
  indexed: number;
  /** Set while a rebuild is still deleting the old rows. */
  emptying?: true;
}

export async function indexProgress(context: CallerContext): Promise<IndexProgress[] | Refusal> {
  const emptying = await askControl(context.stubs, "isEmptyingIndex", null);
  // Read before the heads, so that the index is ahead of a ledger only if that ledger was restored.
  const sizes = await indexedSizes(context.env.DB).catch(indexUnavailable);
  if (isRefusal(sizes)) return sizes;
  return Promise.all(
    ["control" as const, ...context.snapshot.shards].map(async (home) => {
      const { ledger, size } = await (home === "control"
        ? askControl(context.stubs, "ledgerHead", null)
        : ask(context, home, "ledgerHead", null));
      return emptying
        ? { ledger, size, indexed: 0, emptying }
        : { ledger, size, indexed: sizes.get(String(home)) ?? 0 };
    }),
  );
}
