import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { startGateway } from "../support/gateway.ts";
import { PAY_SECRET } from "../support/payments-policy.ts";

export const STATES = join(import.meta.dirname, "states");

/**
 * A gateway on the folder, whose clock reads `time`. A state is written far in the future, so that its
 * alarms never ring by themselves. Its upstream is a binding, since another port would void its approvals.
 */
export async function startAt(time, dir) {
  mkdirSync(dir, { recursive: true });
  const received = [];
  async function upstream(request) {
    received.push(await request.text());
    return Response.json({ ok: true });
  }
  const gateway = await startGateway({
    dir,
    vars: { SHARDS: "1", UPSTREAM_PAY: PAY_SECRET },
    bindings: { serviceBindings: { UPSTREAM_SERVICE: upstream } },
  });
  let shift = time - Date.now();
  await gateway.advanceClock(shift);

  /** Lets time pass and the chores run. */
  async function later(milliseconds) {
    await gateway.admin.must("GET", "/ledger/checkpoints");
    shift += milliseconds;
    await gateway.advanceClock(milliseconds);
    await gateway.runAlarm("shard-0");
    await gateway.runAlarm("control");
  }
  return { gateway, received, later, now: () => Date.now() + shift };
}

/** Links hold the gateway's port, which differs at each start. */
export async function readWithoutPort(caller, path) {
  return JSON.parse(JSON.stringify(await caller.must("GET", path)).replaceAll(/localhost:\d+/g, "localhost"));
}
