import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import { SECOND } from "../model/time.ts";
import { type StoredAction, saveAction, storedAction } from "./actions.ts";
import { scheduleRun } from "./auto-runs.ts";
import type { Grant, StandingUse } from "./grants.ts";
import { type Nonce, returnNonce, spendNonce } from "./nonces.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { countStandingUse, findStanding, saveStanding } from "./standing/table.ts";

const RECEIPTS_LISTED = 20;
/** How often one grant gets a use back for a request that was sent and turned away. */
const MAX_RETURNS = 5;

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

export function listReceipt(shard: ShardScope, action: StoredAction, receiptId: string): void {
  saveAction(shard, { ...action, receiptIds: [...action.receiptIds, receiptId].slice(-RECEIPTS_LISTED) });
}

/** Gives a use back, and says whether it did. One whose request `wasSent` counts towards the limit. */
export function returnCounter(
  shard: ShardScope,
  counter: SpentCounter,
  { id: receiptId, requester }: ReceiptDraft,
  wasSent: boolean,
): boolean {
  const { sql } = shard;
  const most = wasSent ? MAX_RETURNS : Number.MAX_SAFE_INTEGER;
  if (counter.kind === "nonce")
    return returnNonce(sql, requester, counter, { adding: Number(wasSent), most });
  const grant = counter.kind === "standing" ? findStanding(sql, counter.id) : storedAction(sql, counter.id);
  if (!grant || (grant.returns ?? 0) >= most) return false;
  const returns = (grant.returns ?? 0) + Number(wasSent);
  if ("limits" in grant) {
    saveStanding(sql, { ...grant, returns });
    if (counter.kind === "standing") countStandingUse(sql, counter.id, counter.amount, -1);
    return true;
  }
  const action = saveAction(shard, {
    ...grant,
    returns,
    uses: grant.uses - 1,
    receiptIds: grant.receiptIds.filter((id) => wasSent || id !== receiptId),
    status: grant.status === "executed" ? "approved" : grant.status,
  });
  scheduleRun(shard, action, 2 ** returns * SECOND);
  return true;
}
