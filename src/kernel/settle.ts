import type { AdmittedCall } from "./admit.ts";
import { ask, type CallerContext } from "./context.ts";
import { sleep } from "./runtime/clock.ts";
import { log, logFault } from "./runtime/log.ts";
import type { Settlement } from "./shard/settle.ts";

const PAUSES = [50, 500];

/** Never throws. If the shard stays out of reach, its alarm settles the attempt as `unknown`. */
export async function sendSettlement(context: CallerContext, settlement: Settlement): Promise<void> {
  const { execution_status, refusal } = settlement.outcome;
  // The decision's line said "admitted", and this is not what the agent was told.
  if (refusal)
    log("call_failed", {
      request_id: context.id,
      receipt_id: settlement.id,
      execution_status,
      outcome: refusal,
    });
  for (const pause of [...PAUSES, null]) {
    try {
      return await ask(context, context.caller.shard, "settle", settlement);
    } catch (error) {
      if (pause === null) logFault("settle", error);
      else await sleep(context.clock, pause);
    }
  }
}

export type Ending = Omit<Settlement, "id">;

/**
 * Has the shard sign the call's receipt. A reply does not wait for that, but a call that never left does,
 * so that its grant is back before the agent can try again.
 */
export async function settleCall(
  context: CallerContext,
  { receiptId, exchange }: AdmittedCall,
  ending: Ending | Promise<Ending>,
): Promise<void> {
  const settle = (known: Ending): Promise<void> => {
    exchange.close?.();
    return sendSettlement(context, { id: receiptId, ...known });
  };
  if (ending instanceof Promise) context.waitUntil(ending.then(settle));
  else await settle(ending);
}
