import { hashBytes } from "../core/hash.ts";
import { type Home, homeOf } from "../core/ids.ts";
import { writeProof } from "../core/ledger/proof.ts";
import type { Receipt } from "../core/ledger/receipt.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { exportLine } from "../state/ledger/archive.ts";
import type { LedgerRow } from "../state/ledger/ledger.ts";
import { askControl } from "../state/links.ts";
import { shardOf } from "./actions.ts";
import { heldActionText } from "./held-request.ts";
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

/** A large action is kept only with its record. The gateway's own receipts, which merely cite it, go without. */
async function largeActionText(
  visit: Visit,
  shard: number,
  receipt: Receipt,
): Promise<string | null | Refusal> {
  const { action_id: id, operation_type } = receipt;
  const payload = id && operation_type && (await ask(visit, shard, "heldPayload", { id }));
  return id && payload ? heldActionText(visit, { id, payload }) : null;
}

/** The export's line for the action that a receipt has the hash of; empty if that is not kept. */
export async function actionLine(visit: Visit, home: Home, row: LedgerRow): Promise<string | Refusal> {
  if (home === "control" || row.notes === null) return "";
  const receipt: Receipt = JSON.parse(row.receipt);
  const text = row.action ?? (await largeActionText(visit, home, receipt));
  if (isRefusal(text)) return text;
  return text !== null && hashBytes(text) === receipt.action_hash ? `{"action":${text}}\n` : "";
}

/** The file that shows a receipt to be in its ledger. */
export async function proveReceipt(visit: Visit, id: string, withAction: boolean): Promise<string | Refusal> {
  const found = await findReceipt(visit, id);
  if (isRefusal(found)) return found;
  const { row } = found;
  const home = homeOf(id) ?? "control";
  const inclusion = await (home === "control"
    ? askControl(visit.links, "ledgerInclusion", row.position)
    : ask(visit, home, "ledgerInclusion", row.position));
  const action = withAction ? await actionLine(visit, home, row) : "";
  if (isRefusal(action)) return action;
  return writeProof({ lines: exportLine(row) + action, index: row.position, ...inclusion });
}
