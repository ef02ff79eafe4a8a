import { sleep } from "../state/host.ts";
import { logFault } from "../state/log.ts";
import type { Settlement } from "../state/shard/settle.ts";
import { ask, type Visit } from "./visit.ts";

const PAUSES = [50, 500];

/** Never throws. If the shard stays out of reach, its alarm settles the attempt as `unknown`. */
export async function settle(visit: Visit, settlement: Settlement): Promise<void> {
  for (const pause of [...PAUSES, null]) {
    try {
      return await ask(visit, visit.caller.shard, "settle", settlement);
    } catch (error) {
      if (pause === null) logFault("settle", error);
      else await sleep(visit.clock, pause);
    }
  }
}
