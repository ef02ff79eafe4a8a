import { shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { findReceipt } from "../../kernel/ledger/receipts.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import type { Finding } from "./model/finding.ts";

type FoundReceipt = Exclude<Awaited<ReturnType<typeof findReceipt>>, Refusal>;

async function receiptIfAny(context: CallerContext, id: string | null): Promise<FoundReceipt | null> {
  const found = id === null ? null : await findReceipt(context, id);
  return isRefusal(found) ? null : found;
}

export interface Resolution {
  /** The upstream's own answer, which came after the call had been given up on. */
  late: FoundReceipt | null;
  /** The latest that a person has recorded. */
  finding: FoundReceipt | null;
}

/** What has been learnt of an unknown outcome since. It reads the shard, so it does not lag. */
export async function resolutionOf(context: CallerContext, receipt: Receipt): Promise<Resolution> {
  const shard = shardOf(context, receipt.id);
  if (shard === null || receipt.execution_status !== "unknown") return { late: null, finding: null };
  const [late, finding] = await Promise.all([
    receiptIfAny(context, `${receipt.id}_late`),
    ask(context, shard, "latestFindingId", receipt.id).then((id) => receiptIfAny(context, id)),
  ]);
  return { late, finding };
}

/** Appends a person's finding to the ledger that holds the unknown outcome, and gives its receipt. */
export async function recordFinding(
  context: CallerContext,
  id: string,
  finding: Finding,
): Promise<Receipt | Refusal> {
  const found = await findReceipt(context, id);
  if (isRefusal(found)) return found;
  const { receipt: unknown } = found;
  const shard = shardOf(context, id);
  if (shard === null || unknown.execution_status !== "unknown")
    return refuse(
      "conflict",
      `A finding is for an unknown outcome. This one is ${unknown.execution_status}.`,
    );
  const { late } = await resolutionOf(context, unknown);
  if (late)
    return refuse("conflict", `The call's own outcome has arrived since, in receipt ${late.receipt.id}.`);
  const findingId = await ask(context, shard, "recordFinding", {
    ...finding,
    by: context.caller.id,
    unknown,
  });
  const recorded = await findReceipt(context, findingId);
  return isRefusal(recorded) ? recorded : recorded.receipt;
}
