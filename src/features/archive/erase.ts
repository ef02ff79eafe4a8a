import { findAction, shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { findReceipt } from "../../kernel/ledger/receipts.ts";
import { homeOf } from "../../kernel/model/ids.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import type { Erased } from "./shard/erasure.ts";

export interface ErasureResult extends Erased {
  /** Of the erasure itself. */
  receiptId: string;
  /** False when R2 or D1 could not be reached. The shard then keeps trying. */
  complete: boolean;
}

/** A receipt stands for its whole action, and for the late outcome that may repeat its parameters. */
async function erasureScope(
  context: CallerContext,
  id: string,
): Promise<(Erased & { requester: string }) | Refusal> {
  if (id.startsWith("act_")) {
    const found = await findAction(context, id);
    return isRefusal(found) ? found : { actionId: id, receiptIds: [], requester: found.action.agent };
  }
  const found = await findReceipt(context, id);
  if (isRefusal(found)) return found;
  const { action_id, supersedes, requester } = found.receipt;
  // A receipt of a refused request may cite an id that its caller made up.
  const actionId = action_id && homeOf(action_id) === homeOf(id) ? action_id : null;
  return { actionId, requester, receiptIds: [supersedes ?? [], id, `${supersedes ?? id}_late`].flat() };
}

/** Erases what is kept of an action or a call. Its receipts stay, and still verify. */
export async function erase(
  context: CallerContext,
  id: string,
  reason: string,
): Promise<ErasureResult | Refusal> {
  const shard = shardOf(context, id);
  if (shard === null) return refuse("not_found", "That is not the id of an action, or of a call's receipt.");
  const erased = await erasureScope(context, id);
  if (isRefusal(erased)) return erased;
  const begun = await ask(context, shard, "beginErasure", { ...erased, by: context.caller.id, reason });
  if (isRefusal(begun)) return begun;
  const complete = await ask(context, shard, "awaitErasure", begun).catch((error) => {
    logFault("erasure", error);
    return false;
  });
  return { ...erased, receiptId: begun.id, complete };
}
