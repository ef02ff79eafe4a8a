// workerd's resident memory over a long run. Linux only.
import { parseArgs } from "node:util";
import { allowedCall, benchPolicy } from "./support/calls.ts";
import { load, startSink } from "./support/load.ts";
import { machine, startDev, usageOf } from "./support/processes.ts";

const minutes = Number(parseArgs({ options: { minutes: { type: "string", default: "10" } } }).values.minutes);
const sink = await startSink();
const gateway = await startDev(benchPolicy(sink.url));
const call = allowedCall(await gateway.register("bench"));

console.log(`${machine()}. The allowed path at 32 connections.`);
let calls = 0;
for (let minute = 1; minute <= minutes; minute++) {
  const run = await load({ port: gateway.port, connections: 32, seconds: 60, next: () => call });
  calls += run.calls;
  console.log(
    `Minute ${minute}: ${Math.round(run.rate)} calls/s, ${calls} so far, workerd ${Math.round(usageOf(gateway.pid).workerd.memory)} MB`,
  );
}
await gateway.stop();
sink.close();
