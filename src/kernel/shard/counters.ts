import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import { saveAction, storedAction } from "./actions.ts";
import type { Grant, StandingUse } from "./grants.ts";
import { type Nonce, returnNonce, spendNonce } from "./nonces.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { countStandingUse } from "./standing/table.ts";

const RECEIPTS_LISTED = 20;

/** Names the counter that a call moved, so that the use can be given back if the call never left. */
export type SpentCounter = { kind: "action"; id: string } | ({ kind: "nonce" } & Nonce) | StandingUse;

export function spendCounter(
  shard: LeasedShard,
  { counter, allowance, admission }: Grant,
  receiptId: string,
): SpentCounter | null {
  if (counter?.kind === "nonce") {
    spendNonce(shard.sql, admission.call.agent, counter, allowance.count, allowance.expiresAt);
    return counter;
  }
  if (counter?.kind === "standing") {
    countStandingUse(shard.sql, counter.id, counter.amount, 1);
    return counter;
  }
  if (counter?.kind === "action") {
    const { action } = counter;
    const uses = action.uses + 1;
    const receiptIds = [...action.receiptIds, receiptId].slice(-RECEIPTS_LISTED);
    saveAction(shard, {
      ...action,
      uses,
      receiptIds,
      status: uses >= action.count ? "executed" : "approved",
    });
    return { kind: "action", id: action.id };
  }
  return null;
}

export function returnCounter(
  shard: ShardScope,
  counter: SpentCounter,
  { id: receiptId, requester }: ReceiptDraft,
): void {
  if (counter.kind === "nonce") {
    returnNonce(shard.sql, requester, counter);
    return;
  }
  if (counter.kind === "standing") {
    countStandingUse(shard.sql, counter.id, counter.amount, -1);
    return;
  }
  const action = storedAction(shard.sql, counter.id);
  if (!action) return;
  const receiptIds = action.receiptIds.filter((id) => id !== receiptId);
  saveAction(shard, {
    ...action,
    uses: action.uses - 1,
    receiptIds,
    status: action.status === "executed" ? "approved" : action.status,
  });
}
