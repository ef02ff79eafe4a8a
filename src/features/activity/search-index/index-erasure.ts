import * as z from "zod";
import type { LedgerOwner } from "../../../kernel/ledger/follower.ts";
import { findRow } from "../../../kernel/ledger/reads.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";

const ERASE = "UPDATE receipts SET target = NULL, summary = NULL, subjects = NULL";
const erasedIds = z.array(z.string()).default([]);

/** Drops the index's copies of what a `gate.erase` receipt says was erased from the ledger. */
export async function followErasure({ env, ledger, home }: LedgerOwner, erasure: Receipt): Promise<void> {
  const ofAction = env.DB.prepare(`${ERASE} WHERE action_id = ? RETURNING id`).bind(erasure.action_id);
  const done = new Set((await ofAction.raw<[string]>()).flat());
  for (const id of erasedIds.parse(erasure.details?.receipt_ids)) {
    // Ids have no index of their own, which would cost a row for every receipt.
    const row = done.has(id) ? null : await findRow(ledger, id);
    if (!row) continue;
    const { recorded_at }: Receipt = JSON.parse(row.receipt);
    await env.DB.prepare(`${ERASE} WHERE at = ? AND home = ? AND position = ?`)
      .bind(Date.parse(recorded_at), String(home), row.position)
      .run();
  }
}
