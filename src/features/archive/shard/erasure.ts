import type { ErasedCalls } from "../../../app/erasure.ts";
import { heldKeys } from "../../../kernel/actions/held-payloads.ts";
import type { Kept, Segment } from "../../../kernel/ledger/archive.ts";
import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import { originSchema } from "../../../kernel/model/action/origin.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import type { Mutex } from "../../../kernel/runtime/mutex.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import { currentAction, voidAction } from "../../../kernel/shard/action-status.ts";
import { eraseAction } from "../../../kernel/shard/actions.ts";
import { eraseReplies } from "../../../kernel/shard/replies.ts";
import type { LeasedShard, ShardScope } from "../../../kernel/shard/scope.ts";
import { dropKept, keptKey, SEGMENT_ACTIONS_TABLE } from "../sealing.ts";
import { type ErasedKnowledge, eraseKnowledge, scrubArchive, scrubEntries } from "./knowledge.ts";
import { endErasedStanding } from "./standing.ts";

const ROWS_A_SCAN = 5000;
const FINISH_WITHIN = 20 * SECOND;

export const erasureSchema: Schema = {
  name: "erasures",
  steps: [
    "CREATE TABLE unfinished_erasures (id TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID",
    SEGMENT_ACTIONS_TABLE,
  ],
};

/** Every entry of the action, and these entries. */
export interface Erased {
  actionId: string | null;
  receiptIds: string[];
}

/** One that release 0.1.0 left unfinished names no agent. */
interface Erasure extends Erased, Partial<Pick<ErasedCalls, "agent" | "intakeId">> {
  /** Of its own receipt. */
  id: string;
  /** The ids of the action's receipts, as far as they have been found. */
  found?: string[];
  knowledge?: ErasedKnowledge | null;
}

interface ErasureRequest extends Erased {
  by: string;
  reason: string;
  requester: string;
  knowledge: ErasedKnowledge | null;
}

function saveErasure(sql: Sql, erasure: Erasure): void {
  sql.run("INSERT OR REPLACE INTO unfinished_erasures VALUES (?, ?)", erasure.id, JSON.stringify(erasure));
}

function isRunning({ attempts }: ShardScope, actionId: string): boolean {
  return attempts.list().some(({ id }) => attempts.find(id)?.trace.receipt.action_id === actionId);
}

/** Erases the action's record and queues the other copies, which the upkeep job deletes even after a crash. */
export function beginErasure(
  shard: LeasedShard,
  { by, reason, actionId, receiptIds, requester, knowledge }: ErasureRequest,
): Pick<Receipt, "id"> | Refusal {
  const { sql, ledger, home, now } = shard;
  if (actionId && isRunning(shard, actionId)) {
    return refuse("conflict", "A call of this action is running. Erase it once that has its receipt.");
  }
  const action = actionId ? currentAction(shard, actionId) : undefined;
  if (action) {
    const isOpen = action.status === "pending" || action.status === "approved";
    eraseAction(shard, isOpen ? voidAction(shard, action, "its parameters were erased") : action);
  }
  if (knowledge) eraseKnowledge(shard, knowledge);
  const standing_grant_id = actionId && endErasedStanding(sql, actionId);
  const event = { home, now, requester: by, operation: "gate.erase" } as const;
  const facts = {
    action_id: actionId,
    details: {
      reason,
      receipt_ids: receiptIds,
      ...(standing_grant_id && { standing_grant_id }),
      ...(knowledge && { memory_of: knowledge.session ?? knowledge.agent }),
    },
  };
  const { id } = ledger.append(gateReceipt(event, facts));
  const intakeId = originSchema.safeParse(action?.origin).data?.intake_id;
  saveErasure(sql, { id, actionId, receiptIds, agent: action?.agent ?? requester, intakeId, knowledge });
  return { id };
}

/** Entries have no index by action, since every call would pay for it. Gives the ids of the action's. */
async function clearRows(shard: ShardScope, { actionId, receiptIds }: Erased): Promise<string[]> {
  const { sql, ledger } = shard;
  const clear = "UPDATE entries SET action = NULL, notes = NULL WHERE";
  await shard.commit(() => {
    for (const id of receiptIds) sql.run(`${clear} id = ?`, id);
  });
  if (actionId === null) return [];
  const cleared: { id: string }[][] = [];
  const { size } = ledger.head();
  const ofAction = `${clear} position >= ? AND position < ? AND receipt ->> '$.action_id' = ? RETURNING id`;
  for (let from = ledger.archive.end(); from < size; from += ROWS_A_SCAN) {
    cleared.push(
      await shard.commit(() => sql.all<{ id: string }>(ofAction, from, from + ROWS_A_SCAN, actionId)),
    );
  }
  return cleared.flat().map(({ id }) => id);
}

async function clearObjects(
  shard: ShardScope,
  { actionId, receiptIds }: Erased,
  onFound: (ids: string[]) => void,
): Promise<void> {
  const { sql, ledger, env } = shard;
  const segments = [
    ...sql.all<Segment>(
      "SELECT segments.* FROM segment_actions JOIN segments USING (start) WHERE action_id = ?",
      actionId,
    ),
    ...receiptIds.flatMap((id) => ledger.archive.segmentsSpanning(id)),
  ];
  const isErased = (kept: Kept): boolean =>
    receiptIds.includes(kept.id) || (!!actionId && kept.actionId === actionId);
  for (const segment of new Map(segments.map((one) => [one.start, one])).values())
    await dropKept(shard, segment, isErased, (dropped) => onFound(dropped.map(({ id }) => id)));
  // Archiving that was cut short may have left a copy of the rows that are still here.
  const leftover = ledger.rows(0, 1).map((first) => keptKey(shard, first));
  await env.BUCKET.delete([...leftover, ...(actionId ? Object.values(heldKeys(actionId)) : [])]);
}

async function finish(shard: ShardScope, erasure: Erasure): Promise<true> {
  const found = new Set(erasure.found);
  // Durable, since an archived receipt cannot be found by its action again once it has been erased.
  const note = (ids: string[]): void => {
    for (const id of ids) found.add(id);
    saveErasure(shard.sql, { ...erasure, found: [...found] });
  };
  note(await clearRows(shard, erasure));
  const { knowledge } = erasure;
  if (knowledge) await scrubEntries(shard, knowledge);
  const clearArchive = async (): Promise<void> => {
    await clearObjects(shard, erasure, note);
    if (!knowledge) return;
    await scrubArchive(shard, knowledge, (until) => {
      knowledge.archivedUntil = until;
      note([]);
    });
  };
  // Neither R2 nor D1 keeps the other's copies from being erased by being down.
  const objects = await Promise.allSettled([
    clearArchive(),
    eraseReplies(shard, erasure.actionId, erasure.receiptIds),
  ]);
  const { agent = "", actionId, intakeId } = erasure;
  const erased = { agent, actionId, intakeId, receiptIds: [...new Set([...erasure.receiptIds, ...found])] };
  const copies = await Promise.allSettled(shard.parts.map(async ({ erase }) => erase?.(shard, erased)));
  for (const result of [...objects, ...copies]) if (result.status === "rejected") throw result.reason;
  await shard.commit(() => shard.sql.run("DELETE FROM unfinished_erasures WHERE id = ?", erasure.id));
  return true;
}

/** Finishes the oldest erasure that a crash, R2 or D1 held up. False when there is none. */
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
