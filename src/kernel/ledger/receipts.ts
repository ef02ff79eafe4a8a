import { findAction, isOwnedBy, shardOf } from "../actions/find.ts";
import { heldActionText } from "../actions/held-request.ts";
import { ask, type CallerContext } from "../context.ts";
import { hashBytes } from "../model/hash.ts";
import { type Home, homeOf } from "../model/ids.ts";
import { writeProof } from "../model/ledger/proof.ts";
import type { Receipt } from "../model/ledger/receipt.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { askControl } from "../runtime/stubs.ts";
import { ownsAgent, seesAll } from "../visibility.ts";
import { exportLine } from "./archive.ts";
import type { LedgerRow } from "./ledger.ts";

async function rowOf(context: CallerContext, id: string): Promise<LedgerRow | null> {
  if (homeOf(id) === "control")
    return context.caller.kind === "agent" ? null : askControl(context.stubs, "findRow", { id });
  const shard = shardOf(context, id);
  return shard === null ? null : ask(context, shard, "findRow", { id });
}

async function isInvolved(context: CallerContext, { requester, action_id }: Receipt): Promise<boolean> {
  const { snapshot, caller } = context;
  if (seesAll(snapshot, caller) || requester === caller.id || ownsAgent(snapshot, caller, requester))
    return true;
  return action_id !== null && !isRefusal(await findAction(context, action_id));
}

/** A receipt with what is kept beside it. It waits briefly for one in flight. An agent finds only its own. */
export async function findReceipt(
  context: CallerContext,
  id: string,
): Promise<{ row: LedgerRow; receipt: Receipt } | Refusal> {
  const row = await rowOf(context, id);
  const receipt: Receipt | null = row && JSON.parse(row.receipt);
  const hidden =
    context.caller.kind === "agent" && !(receipt && isOwnedBy(context, receipt.requester, receipt.session));
  if (row && receipt && !hidden && (await isInvolved(context, receipt))) return { row, receipt };
  return refuse("not_found", "There is no such receipt. A call that is still running has none yet.");
}

/** A large action is kept only with its record. The gateway's own receipts, which merely cite it, go without. */
async function largeActionText(
  context: CallerContext,
  shard: number,
  receipt: Receipt,
): Promise<string | null | Refusal> {
  const { action_id: id, operation_type } = receipt;
  const payload = id && operation_type && (await ask(context, shard, "heldPayload", { id }));
  return id && payload ? heldActionText(context, { id, payload }) : null;
}

/** The export's line for the action that a receipt has the hash of; empty if that is not kept. */
export async function actionLine(
  context: CallerContext,
  home: Home,
  row: LedgerRow,
): Promise<string | Refusal> {
  if (home === "control" || row.notes === null) return "";
  const receipt: Receipt = JSON.parse(row.receipt);
  const text = row.action ?? (await largeActionText(context, home, receipt));
  if (isRefusal(text)) return text;
  return text !== null && hashBytes(text) === receipt.action_hash ? `{"action":${text}}\n` : "";
}

/** The file that shows a receipt to be in its ledger. */
export async function proveReceipt(
  context: CallerContext,
  id: string,
  withAction: boolean,
): Promise<string | Refusal> {
  const found = await findReceipt(context, id);
  if (isRefusal(found)) return found;
  const { row } = found;
  const home = homeOf(id) ?? "control";
  const inclusion = await (home === "control"
    ? askControl(context.stubs, "ledgerInclusion", row.position)
    : ask(context, home, "ledgerInclusion", row.position));
  const action = withAction ? await actionLine(context, home, row) : "";
  if (isRefusal(action)) return action;
  return writeProof({ lines: exportLine(row) + action, index: row.position, ...inclusion });
}
