import { heldKeys } from "../../../kernel/actions/held-payloads.ts";
import type { Segment } from "../../../kernel/ledger/archive.ts";
import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import type { Mutex } from "../../../kernel/runtime/mutex.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import { currentAction, voidAction } from "../../../kernel/shard/action-status.ts";
import { eraseAction } from "../../../kernel/shard/actions.ts";
import { findAttempt, openCalls } from "../../../kernel/shard/attempts.ts";
import type { LeasedShard, ShardScope } from "../../../kernel/shard/scope.ts";
import { dropKept, keptKey } from "./sealing.ts";

const ROWS_A_SCAN = 5000;
const FINISH_WITHIN = 20 * SECOND;

export const erasureSchema: Schema = {
  name: "erasures",
  steps: [
    "CREATE TABLE unfinished_erasures (id TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID",
    // Which segments keep something of which action, so that erasing one reads no others.
    "CREATE TABLE segment_actions (start INTEGER NOT NULL, action_id TEXT NOT NULL, PRIMARY KEY (start, action_id)) WITHOUT ROWID",
  ],
};

/** Every entry of the action, and these entries. */
export interface Erased {
  actionId: string | null;
  receiptIds: string[];
}

interface Erasure extends Erased {
  /** Of its own receipt. */
  id: string;
}

function isRunning(sql: Sql, actionId: string): boolean {
  return openCalls(sql).some(
    ({ receiptId }) => findAttempt(sql, receiptId)?.trace.receipt.action_id === actionId,
  );
}

/** Erases the action's record and queues the other copies, which the upkeep job deletes even after a crash. */
export function beginErasure(
  shard: LeasedShard,
  { by, reason, actionId, receiptIds }: Erased & { by: string; reason: string },
): Pick<Receipt, "id"> | Refusal {
  const { sql, ledger, home, now } = shard;
  if (actionId && isRunning(sql, actionId)) {
    return refuse("conflict", "A call of this action is running. Erase it once that has its receipt.");
  }
  const action = actionId ? currentAction(shard, actionId) : undefined;
  if (action) {
    const isOpen = action.status === "pending" || action.status === "approved";
    eraseAction(shard, isOpen ? voidAction(shard, action, "its parameters were erased") : action);
  }
  const event = { home, now, requester: by, operation: "gate.erase" } as const;
  const facts = { action_id: actionId, details: { reason, receipt_ids: receiptIds } };
  const { id } = ledger.append(gateReceipt(event, facts));
  const erasure: Erasure = { id, actionId, receiptIds };
  sql.run("INSERT INTO unfinished_erasures VALUES (?, ?)", id, JSON.stringify(erasure));
  return { id };
}

/** Entries have no index by action, since every call would pay for it. */
async function clearRows(shard: ShardScope, { actionId, receiptIds }: Erased): Promise<void> {
  const { sql, ledger } = shard;
  const clear = "UPDATE entries SET action = NULL, notes = NULL WHERE";
  await shard.commit(() => {
    for (const id of receiptIds) sql.run(`${clear} id = ?`, id);
  });
  if (actionId === null) return;
  const { size } = ledger.head();
  const ofAction = `${clear} position >= ? AND position < ? AND receipt ->> '$.action_id' = ?`;
  for (let from = ledger.archive.end(); from < size; from += ROWS_A_SCAN) {
    await shard.commit(() => sql.run(ofAction, from, from + ROWS_A_SCAN, actionId));
  }
}

async function clearObjects(shard: ShardScope, { actionId, receiptIds }: Erased): Promise<void> {
  const { sql, ledger, env } = shard;
  const segments = [
    ...sql.all<Segment>(
      "SELECT segments.* FROM segment_actions JOIN segments USING (start) WHERE action_id = ?",
      actionId,
    ),
    ...receiptIds.flatMap((id) => ledger.archive.segmentsSpanning(id)),
  ];
  for (const segment of new Map(segments.map((one) => [one.start, one])).values()) {
    await dropKept(
      shard,
      segment,
      (kept) => receiptIds.includes(kept.id) || (!!actionId && kept.actionId === actionId),
    );
  }
  // Archiving that was cut short may have left a copy of the rows that are still here.
  const leftover = ledger.rows(0, 1).map((first) => keptKey(shard, first));
  await env.BUCKET.delete([...leftover, ...(actionId ? Object.values(heldKeys(actionId)) : [])]);
}

async function finish(shard: ShardScope, erasure: Erasure): Promise<true> {
  await clearRows(shard, erasure);
  await clearObjects(shard, erasure);
  await shard.commit(() => shard.sql.run("DELETE FROM unfinished_erasures WHERE id = ?", erasure.id));
  return true;
}

/** Finishes the oldest erasure that a crash or R2 held up. False when there is none. */
export async function finishErasure(shard: ShardScope): Promise<boolean> {
  const [erasure] = documents<Erasure>(shard.sql, "SELECT doc FROM unfinished_erasures ORDER BY id LIMIT 1");
  return erasure ? finish(shard, erasure) : false;
}

/** Whether every copy is gone by now. */
export async function awaitErasure(shard: ShardScope, mutex: Mutex, id: string): Promise<boolean> {
  const finished = mutex
    .run(async () => {
      const [erasure] = documents<Erasure>(shard.sql, "SELECT doc FROM unfinished_erasures WHERE id = ?", id);
      return erasure ? finish(shard, erasure) : true;
    })
    .catch((error) => {
      logFault("erasure", error);
      return false;
    });
  return (await within(shard.clock, FINISH_WITHIN, finished)) ?? false;
}
