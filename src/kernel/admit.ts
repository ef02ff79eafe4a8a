import { admissionOf, storeIfOpened } from "./admission.ts";
import { ask, type CallerContext } from "./context.ts";
import type { DecidedCall } from "./decide.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { type Exchange, protocolOf } from "./protocols/protocol.ts";
import { logDecision } from "./refusals.ts";
import { isOverloaded, StaleEpoch, withBackOff } from "./runtime/stubs.ts";
import { settleUnsent } from "./settle.ts";
import type { Admission, Admitted, Claim } from "./shard/admission.ts";

const PAUSES = [20, 200];

/** A call that may go out now, once. */
export interface AdmittedCall extends DecidedCall {
  admitted: Admitted;
  receiptId: string;
  exchange: Exchange;
}

/** A request that failed may have committed. Admission is idempotent, so a repeat gets the first answer. */
async function askToAdmit(context: CallerContext, admission: Admission): Promise<Admitted | Refusal> {
  let tries = 0;
  try {
    return await withBackOff(context.clock, PAUSES, () => {
      tries++;
      return ask(context, context.caller.shard, "admit", admission);
    });
  } catch (error) {
    const isUntouched = tries === 1 && (error instanceof StaleEpoch || isOverloaded(error));
    if (isUntouched) throw error;
    // If a failed request did commit, or still does, this gives its grant and budget back.
    const { entry } = admission;
    const outcome = { execution_status: "not_executed", refusal: "unavailable" } as const;
    await settleUnsent(context, { id: entry.receipt.id, outcome, actionHash: null, unsent: entry });
    throw error;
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
      await storeIfOpened(context, decided, admission, answer);
      return answer;
    }
    logDecision(context.id, receipt, "admitted");
    admitted = { ...decided, admitted: answer, receiptId: receipt.id, exchange };
    return admitted;
  } finally {
    if (!admitted) exchange.close?.();
  }
}
