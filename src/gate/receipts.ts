import { homeOf } from "../core/ids.ts";
import type { Receipt } from "../core/ledger/receipt.ts";
import { type Refusal, refuse } from "../core/refusal.ts";
import type { LedgerRow } from "../state/ledger/ledger.ts";
import { askControl } from "../state/links.ts";
import { shardOf } from "./actions.ts";
import { ask, type Visit } from "./visit.ts";

async function rowOf(visit: Visit, id: string): Promise<LedgerRow | null> {
  if (homeOf(id) === "control")
    return visit.caller.kind === "agent" ? null : askControl(visit.links, "findRow", { id });
  const shard = shardOf(visit, id);
  return shard === null ? null : ask(visit, shard, "findRow", { id });
}

/** A receipt with what is kept beside it. It waits briefly for one in flight. An agent finds only its own. */
export async function findReceipt(
  visit: Visit,
  id: string,
): Promise<{ row: LedgerRow; receipt: Receipt } | Refusal> {
  const row = await rowOf(visit, id);
  const receipt: Receipt | null = row && JSON.parse(row.receipt);
  const hidden = visit.caller.kind === "agent" && receipt?.requester !== visit.caller.id;
  if (row && receipt && !hidden) return { row, receipt };
  return refuse("not_found", "There is no such receipt. A call that is still running has none yet.");
}
