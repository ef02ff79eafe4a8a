import type { Finding } from "../../core/activity/finding.ts";
import type { Receipt } from "../../core/ledger/receipt.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { shardOf } from "../actions.ts";
import { findReceipt } from "../receipts.ts";
import { ask, type Visit } from "../visit.ts";

type FoundReceipt = Exclude<Awaited<ReturnType<typeof findReceipt>>, Refusal>;

async function receiptIfAny(visit: Visit, id: string | null): Promise<FoundReceipt | null> {
  const found = id === null ? null : await findReceipt(visit, id);
  return isRefusal(found) ? null : found;
}

export interface Resolution {
  /** The upstream's own answer, which came after the call had been given up on. */
  late: FoundReceipt | null;
  /** The latest that a person has recorded. */
  finding: FoundReceipt | null;
}

/** What has been learnt of an unknown outcome since. It reads the shard, so it does not lag. */
export async function resolutionOf(visit: Visit, receipt: Receipt): Promise<Resolution> {
  const shard = shardOf(visit, receipt.id);
  if (shard === null || receipt.execution_status !== "unknown") return { late: null, finding: null };
  const [late, finding] = await Promise.all([
    receiptIfAny(visit, `${receipt.id}_late`),
    ask(visit, shard, "latestFindingId", receipt.id).then((id) => receiptIfAny(visit, id)),
  ]);
  return { late, finding };
}

/** Appends a person's finding to the ledger that holds the unknown outcome, and gives its receipt. */
export async function recordFinding(visit: Visit, id: string, finding: Finding): Promise<Receipt | Refusal> {
  const found = await findReceipt(visit, id);
  if (isRefusal(found)) return found;
  const { receipt: unknown } = found;
  const shard = shardOf(visit, id);
  if (shard === null || unknown.execution_status !== "unknown")
    return refuse(
      "conflict",
      `A finding is for an unknown outcome. This one is ${unknown.execution_status}.`,
    );
  const { late } = await resolutionOf(visit, unknown);
  if (late)
    return refuse("conflict", `The call's own outcome has arrived since, in receipt ${late.receipt.id}.`);
  const findingId = await ask(visit, shard, "recordFinding", { ...finding, by: visit.caller.id, unknown });
  const recorded = await findReceipt(visit, findingId);
  return isRefusal(recorded) ? recorded : recorded.receipt;
}
