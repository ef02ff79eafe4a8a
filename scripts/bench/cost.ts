// What Cloudflare would bill for a million calls, from counts over a call's whole life.
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DAY, HOUR } from "../../src/kernel/model/time.ts";
import { startGateway } from "../../test/support/gateway.ts";
import { PAY_SECRET } from "../../test/support/payments-policy.ts";
import { allowedCall, benchPolicy, tokenCalls } from "./support/calls.ts";
import { load, startSink } from "./support/load.ts";

const CALLS = 10_240;
/** Dollars for a million, beyond the plan's allowances. */
const PRICES = { objectRequests: 0.15, objectRows: 1, indexRows: 1, bucketWrites: 4.5 };
/** The Worker's request, and an assumed 5 ms of CPU. */
const WORKER_PRICE = 0.3 + 0.1;

const sink = await startSink();

async function measure(connections, callsOf) {
  const gateway = await startGateway({
    policy: benchPolicy(sink.url),
    entry: join(import.meta.dirname, "support/metered-worker.ts"),
    vars: { SHARDS: "1", UPSTREAM_PAY: PAY_SECRET },
  });
  const counts = async () => (await fetch(`${gateway.url}/__counts`)).json();
  const calls = callsOf(await gateway.agent());
  const start = await counts();
  await load({ port: Number(new URL(gateway.url).port), connections, seconds: 600, next: () => calls.pop() });
  await setTimeout(3000);
  const called = await counts();
  // Archiving, then the end of nonces and targets, then the end of the index's rows.
  for (const wait of [2 * HOUR, 40 * DAY, 400 * DAY]) {
    await gateway.advanceClock(wait);
    for (let round = 0; round < 4; round++) {
      await gateway.admin.must("GET", "/ledger/checkpoints");
      await gateway.advanceClock(2 * HOUR);
      for (const object of ["shard-0", "control"]) await gateway.runAlarm(object);
      await setTimeout(1000);
    }
  }
  const end = await counts();
  const [{ archived }] = (await gateway.admin.must("GET", "/ledger/status")).shards;
  if (archived < CALLS - 256) throw new Error(`Only ${archived} entries were archived.`);
  await gateway.stop();

  const row = {};
  let dollars = WORKER_PRICE;
  for (const [name, price] of Object.entries(PRICES)) {
    const each = (from, to) => (to[name] - from[name]) / CALLS;
    row[name] = `${each(start, called).toFixed(2)} + ${each(called, end).toFixed(2)}`;
    dollars += price * each(start, end);
  }
  return { ...row, "$ a million": dollars.toFixed(2) };
}

const allowed = (agent) => Array(CALLS).fill(allowedCall(agent));
console.log(`For each of ${CALLS} calls on one shard: at the call + later.`);
console.table({
  "allowed, 32 connections": await measure(32, allowed),
  "allowed, 1 connection": await measure(1, allowed),
  "outside token, 32 connections": await measure(32, (agent) => tokenCalls(agent, CALLS)),
});
sink.close();
