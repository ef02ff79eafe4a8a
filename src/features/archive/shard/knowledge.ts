import type { Segment } from "../../../kernel/ledger/archive.ts";
import { readSignedRows } from "../../../kernel/ledger/reads.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import type { Receipt, ReceiptDraft } from "../../../kernel/model/ledger/receipt.ts";
import type { KeptKnowledge } from "../../../kernel/model/policy/knowledge.ts";
import { voidAction } from "../../../kernel/shard/action-status.ts";
import { openActions } from "../../../kernel/shard/actions.ts";
import { eraseMemory } from "../../../kernel/shard/memory.ts";
import type { LeasedShard, ShardScope } from "../../../kernel/shard/scope.ts";
import { deleteSession } from "../../../kernel/shard/sessions.ts";
import { storeKept } from "../sealing.ts";

const ROWS_A_SCAN = 5000;

/** Whose context and memory are being erased: a session's, or else the agent's own memory. */
export interface ErasedKnowledge {
  agent: string;
  session: string | null;
  /** A person's connected agents have one memory, and the calls of each keep copies of it. */
  shared?: { holder: string; agents: string[] };
  /** No earlier call can have a copy. */
  since: string;
  /** The archive has been gone through up to this position. */
  archivedUntil?: number;
}

/** Other calls keep a copy of what their rules saw. Those of the agent's own key keep their facts. */
function remainderOf(
  knowledge: KeptKnowledge[] | undefined,
  { session }: ErasedKnowledge,
): KeptKnowledge[] | undefined {
  return session ? undefined : knowledge?.map((kept) => ({ ...kept, memory: null }));
}

function scrubbedNotes(text: string, erased: ErasedKnowledge): string {
  const notes: CallNotes = JSON.parse(text);
  return JSON.stringify({ ...notes, knowledge: remainderOf(notes.knowledge, erased) });
}

function agentsOf({ agent, shared }: ErasedKnowledge): string[] {
  return shared?.agents ?? [agent];
}

function isOwner({ requester, session = null }: ReceiptDraft, erased: ErasedKnowledge): boolean {
  return agentsOf(erased).includes(requester) && session === erased.session;
}

/** Erases the context and memory themselves, and their copies in actions and in calls that are running. */
export function eraseKnowledge(shard: LeasedShard, erased: ErasedKnowledge): void {
  const { sql, attempts } = shard;
  const { agent, session } = erased;
  if (session) {
    deleteSession(sql, session);
    // Otherwise a call that is still running would add to the erased memory.
    sql.run("DELETE FROM memory_writers WHERE owner = ?", session);
    for (const action of openActions(sql))
      if (action.session === session) voidAction(shard, action, "its session was erased");
  } else eraseMemory(sql, { agent, holder: erased.shared?.holder });

  const held = sql.all<{ id: string; knowledge: string }>(
    `SELECT id, knowledge FROM held JOIN actions ON id = action_id
     WHERE knowledge IS NOT NULL AND actions.agent IN (SELECT value FROM json_each(?)) AND doc ->> '$.session' IS ?`,
    JSON.stringify(agentsOf(erased)),
    session,
  );
  for (const { id, knowledge } of held) {
    const remainder = remainderOf(JSON.parse(knowledge), erased);
    sql.run(
      "UPDATE held SET knowledge = ? WHERE action_id = ?",
      remainder ? JSON.stringify(remainder) : null,
      id,
    );
  }
  for (const { id, heardAt } of attempts.list()) {
    const attempt = attempts.find(id);
    if (!attempt || !isOwner(attempt.trace.receipt, erased)) continue;
    const { notes } = attempt.trace;
    notes.knowledge = remainderOf(notes.knowledge, erased);
    attempts.put(attempt, heardAt);
  }
}

/** Takes the copies out of the entries that are in the shard. */
export async function scrubEntries(
  { sql, ledger, commit }: ShardScope,
  erased: ErasedKnowledge,
): Promise<void> {
  const query = `SELECT id, notes FROM entries WHERE position >= ? AND position < ? AND notes -> '$.knowledge' IS NOT NULL
    AND receipt ->> '$.requester' IN (SELECT value FROM json_each(?))
    AND receipt ->> '$.session' IS ? AND receipt ->> '$.recorded_at' >= ?`;
  const { size } = ledger.head();
  for (let from = ledger.archive.end(); from < size; from += ROWS_A_SCAN) {
    await commit(() => {
      const rows = sql.all<{ id: string; notes: string }>(
        query,
        from,
        from + ROWS_A_SCAN,
        JSON.stringify(agentsOf(erased)),
        erased.session,
        erased.since,
      );
      for (const { id, notes } of rows)
        sql.run("UPDATE entries SET notes = ? WHERE id = ?", scrubbedNotes(notes, erased), id);
    });
  }
}

/** The same for the archive. It can take more than one run, so `onProgress` is told after each segment. */
export async function scrubArchive(
  shard: ShardScope,
  erased: ErasedKnowledge,
  onProgress: (until: number) => void,
): Promise<void> {
  const { sql, ledger } = shard;
  const segments = sql.all<Segment>(
    "SELECT * FROM segments WHERE start >= ? AND kept_since IS NOT NULL AND newest_at >= ? ORDER BY start",
    erased.archivedUntil ?? 0,
    erased.since,
  );
  for (const segment of segments) {
    const rows = await readSignedRows(ledger, { from: segment.start, until: segment.until });
    const receipts = rows.map(({ receipt }): Receipt => JSON.parse(receipt));
    const ids = new Set(
      receipts.filter((one) => isOwner(one, erased) && one.recorded_at >= erased.since).map(({ id }) => id),
    );
    if (ids.size > 0) {
      const kept = (await ledger.archive.kept(segment)).map((one) =>
        one.notes && ids.has(one.id) ? { ...one, notes: scrubbedNotes(one.notes, erased) } : one,
      );
      await storeKept(shard, segment.kept_key, kept);
    }
    onProgress(segment.until);
  }
}
