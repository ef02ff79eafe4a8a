// How long after an approval is sent the upstream has the call, when the call runs on approval.
import { parseArgs } from "node:util";
import { callerOf } from "../../test/support/caller.ts";
import { refundRequest } from "../../test/support/payments-policy.ts";
import { startUpstream } from "../../test/support/upstream.ts";
import { benchPolicy } from "./support/calls.ts";
import { median, quantile } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const runs = Number(parseArgs({ options: { runs: { type: "string", default: "200" } } }).values.runs);
const upstream = await startUpstream();
const gateway = await startDev(benchPolicy(upstream.url));
const agent = callerOf(gateway, await gateway.register("bench"));
const person = { id: "finance", kind: "person", roles: ["finance"] };
const finance = callerOf(gateway, await gateway.admin.post("/principals", person));

const times = [];
while (times.length < runs) {
  const request = refundRequest(9000, `ch_${times.length}`);
  const { id, action_hash } = await agent.must("POST", "/actions", { request, run: "on_approval" });
  const arrival = Promise.withResolvers();
  upstream.respond = (_received, response) => {
    arrival.resolve(performance.now());
    response.end("{}");
  };
  const start = performance.now();
  await finance.must("POST", `/actions/${id}/approve`, { action_hash });
  times.push((await arrival.promise) - start);
}
console.log(`${machine()}. ${runs} approvals; the aim is under 1,000 ms.`);
console.table({
  "p50 ms": Math.round(median(times)),
  "p99 ms": Math.round(quantile(times, 0.99)),
  "max ms": Math.round(Math.max(...times)),
});
await gateway.stop();
upstream.close();
