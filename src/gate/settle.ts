import { sleep } from "../state/host.ts";
import { log, logFault } from "../state/log.ts";
import type { Settlement } from "../state/shard/settle.ts";
import { ask, type Visit } from "./visit.ts";

const PAUSES = [50, 500];

/** Never throws. If the shard stays out of reach, its alarm settles the attempt as `unknown`. */
export async function settle(visit: Visit, settlement: Settlement): Promise<void> {
  const { execution_status, refusal } = settlement.outcome;
  // The decision's line said "admitted", and this is not what the agent was told.
  if (refusal)
    log("call_failed", {
      request_id: visit.id,
      receipt_id: settlement.id,
      execution_status,
      outcome: refusal,
    });
  for (const pause of [...PAUSES, null]) {
    try {
      return await ask(visit, visit.caller.shard, "settle", settlement);
    } catch (error) {
      if (pause === null) logFault("settle", error);
      else await sleep(visit.clock, pause);
    }
  }
}
