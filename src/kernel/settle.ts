import { ask, type CallerContext } from "./context.ts";
import { sleep } from "./runtime/clock.ts";
import { log, logFault } from "./runtime/log.ts";
import type { Settlement } from "./shard/settle.ts";

const PAUSES = [50, 500];

/** Never throws. If the shard stays out of reach, its alarm settles the attempt as `unknown`. */
export async function settle(context: CallerContext, settlement: Settlement): Promise<void> {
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
