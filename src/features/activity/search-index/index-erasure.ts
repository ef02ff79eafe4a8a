import * as z from "zod";
import type { LedgerOwner } from "../../../kernel/ledger/follower.ts";
import { findRow } from "../../../kernel/ledger/reads.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import type { IndexKey } from "./index-rows.ts";
import { ERASE_PACKED, packKeyOf } from "./packs.ts";

const ERASE = "UPDATE receipts SET target = NULL, summary = NULL, subjects = NULL";
const erasedIds = z.array(z.string()).default([]);

export async function eraseIndexed(database: D1Database, key: IndexKey): Promise<void> {
  const { at, home, position } = key;
  await database.batch([
    database.prepare(`${ERASE} WHERE at = ? AND home = ? AND position = ?`).bind(at, home, position),
    database.prepare(ERASE_PACKED).bind(packKeyOf(key), position),
  ]);
}

/** Drops the index's copies of what a `gate.erase` receipt says was erased from the ledger. */
export async function followErasure({ env, ledger, home }: LedgerOwner, erasure: Receipt): Promise<void> {
  const ofAction = env.DB.prepare(`${ERASE} WHERE action_id = ? RETURNING id`).bind(erasure.action_id);
  const done = new Set((await ofAction.raw<[string]>()).flat());
  for (const id of erasedIds.parse(erasure.details?.receipt_ids)) {
    // Ids have no index of their own, which would cost a row for every receipt.
    const row = done.has(id) ? null : await findRow(ledger, id);
    if (!row) continue;
    const { recorded_at }: Receipt = JSON.parse(row.receipt);
    await eraseIndexed(env.DB, { at: Date.parse(recorded_at), home: String(home), position: row.position });
  }
}
