import { admissionOf, storeIfOpened } from "./admission.ts";
import { ask, type CallerContext } from "./context.ts";
import type { DecidedCall } from "./decide.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { type Exchange, protocolOf } from "./protocols/protocol.ts";
import { logDecision } from "./refusals.ts";
import { StaleEpoch } from "./runtime/stubs.ts";
import { sendSettlement } from "./settle.ts";
import type { Admission, Admitted, Claim } from "./shard/admission.ts";

const MAX_TRIES = 3;

/** A call that may go out now, once. */
export interface AdmittedCall extends DecidedCall {
  admitted: Admitted;
  receiptId: string;
  exchange: Exchange;
}

/** A request that failed may have committed. Admission is idempotent, so a repeat gets the first answer. */
async function askToAdmit(context: CallerContext, admission: Admission): Promise<Admitted | Refusal> {
  for (let failures = 0; ; failures++) {
    try {
      return await ask(context, context.caller.shard, "admit", admission);
    } catch (error) {
      if (!(error instanceof StaleEpoch) && failures + 1 < MAX_TRIES) continue;
      // If one of the failed requests did commit, this gives its grant and budget back.
      const outcome = { execution_status: "not_executed", refusal: "unavailable" } as const;
      if (failures > 0)
        await sendSettlement(context, { id: admission.entry.receipt.id, outcome, actionHash: null });
      throw error;
    }
  }
}

/** Puts a decided call to the agent's shard, which spends its grant or records its refusal. */
export async function admitCall(
  context: CallerContext,
  decided: DecidedCall,
): Promise<AdmittedCall | Refusal> {
  const exchange = await protocolOf(decided.upstream).open(context, decided);
  let admitted: AdmittedCall | undefined;
  try {
    const claim: Claim = exchange.fault ? { kind: "faulty", refusal: exchange.fault } : decided.claim;
    const admission = admissionOf(context, { ...decided, claim });
    const answer = await askToAdmit(context, admission);
    const { receipt } = admission.entry;
    if (isRefusal(answer)) {
      logDecision(context.id, { ...receipt, id: answer.receiptId }, answer.refused);
      await storeIfOpened(context, decided, admission, answer.actionId);
      return answer;
    }
    logDecision(context.id, receipt, "admitted");
    admitted = { ...decided, admitted: answer, receiptId: receipt.id, exchange };
    return admitted;
  } finally {
    if (!admitted) exchange.close?.();
  }
}
