import { ask, type CallerContext } from "../../kernel/context.ts";
import type { LedgerRow } from "../../kernel/ledger/ledger.ts";
import type { CallNotes } from "../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import type { CallEvidence, EvidencePage } from "./model/evidence.ts";
import { coversCall } from "./shard/works.ts";
import type { Assignment } from "./tasks.ts";

/** A page ends at whichever comes first. The last bounds a page that finds only other agents' rows. */
const PAGE = { calls: 500, characters: 4_000_000, reads: 20 };

interface Found {
  row: LedgerRow;
  receipt: Receipt;
}

async function ownRow(
  context: CallerContext,
  { shard, work }: Assignment,
  id: string,
): Promise<Found | null> {
  const row = await ask(context, shard, "findRow", { id });
  const receipt: Receipt | null = row && JSON.parse(row.receipt);
  return row && receipt?.requester === work.agent ? { row, receipt } : null;
}

/** A receipt of the work's agent, without its action. Another agent's does not exist. */
export async function ownReceipt(
  context: CallerContext,
  assignment: Assignment,
  id: string,
): Promise<Receipt | null> {
  return (await ownRow(context, assignment, id))?.receipt ?? null;
}

/**
 * The first rows from a cursor on. Cursors count the ledger's positions
 * up to the submission, and go on through the calls that were in flight at it.
 */
async function rowsFrom(
  context: CallerContext,
  { shard, work }: Assignment,
  cursor: number,
): Promise<LedgerRow[]> {
  const { position, inFlight } = work.end ?? work.start;
  const id = inFlight[cursor - position];
  const rows = id
    ? [await ask(context, shard, "findRow", { id })]
    : await ask(context, shard, "ledgerRows", { from: cursor, until: position });
  const found = rows.filter((row) => row !== null);
  if (found.length === 0 || (!id && found[0]?.position !== cursor))
    throw new Error(`The ledger lacks a receipt that ${work.id} covers.`);
  return found;
}

async function coveredFrom(
  context: CallerContext,
  assignment: Assignment,
  from: number,
  until: number,
): Promise<{ calls: Found[]; cursor: number }> {
  const { work } = assignment;
  const calls: Found[] = [];
  let [cursor, characters] = [from, 0];
  for (let reads = 0; reads < PAGE.reads && cursor < until; reads++) {
    for (const row of await rowsFrom(context, assignment, cursor)) {
      cursor++;
      const receipt: Receipt = JSON.parse(row.receipt);
      const isOwnCall = receipt.requester === work.agent && receipt.operation_type !== null;
      // A late outcome is fetched with its call. A resend supersedes one too, but is a call of its own.
      const isLate = receipt.id.endsWith("_late");
      if (!isOwnCall || isLate || !coversCall(work, row)) continue;
      calls.push({ row, receipt });
      characters += row.action?.length ?? 0;
      if (calls.length >= PAGE.calls || characters >= PAGE.characters) return { calls, cursor };
    }
  }
  return { calls, cursor };
}

function evidenceOf({ row, receipt }: Found, elsewhere: boolean): CallEvidence {
  const { subjects = [] }: CallNotes = JSON.parse(row.notes ?? "{}");
  return {
    receipt,
    action: row.action,
    subjects: subjects.map(({ operation, type, target }) => ({ operation, type, target })),
    elsewhere,
  };
}

/** The agent's own calls between the seed and the submission, whatever they were tagged with. */
export async function evidencePage(
  context: CallerContext,
  assignment: Assignment,
  from = 0,
): Promise<EvidencePage> {
  const { shard, work } = assignment;
  const end = work.end ?? work.start;
  const until = end.position + end.inFlight.length;
  const { calls, cursor } = await coveredFrom(
    context,
    assignment,
    Math.max(from, work.start.position),
    until,
  );
  const tags = new Set(
    calls.flatMap(({ receipt }) => (receipt.work_id === work.id ? [] : (receipt.work_id ?? []))),
  );
  const others =
    tags.size > 0 ? await ask(context, shard, "workWindows", { agent: work.agent, ids: [...tags] }) : [];
  const windows = new Map(others.map((other) => [other.id, other]));

  const items: CallEvidence[] = [];
  for (const call of calls) {
    const other = windows.get(call.receipt.work_id ?? "");
    const elsewhere = other !== undefined && coversCall(other, call.row);
    items.push(evidenceOf(call, elsewhere));
    // An outcome that came late can be anywhere further on in the ledger.
    const late =
      call.receipt.refusal === "outcome_unknown" &&
      (await ownRow(context, assignment, `${call.row.id}_late`));
    if (late) items.push(evidenceOf(late, elsewhere));
  }
  return { items, next: cursor < until ? String(cursor) : null };
}
