// How long a kill takes to be acknowledged while 16 shards are busy, and under floods.
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { allowedCall, benchPolicy } from "./support/calls.ts";
import { httpRequest, load, median, quantile, startSink } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const kills = Number(parseArgs({ options: { kills: { type: "string", default: "100" } } }).values.kills);
const sink = await startSink();
const gateway = await startDev(benchPolicy(sink.url), ["--shards", "16"]);
const { admin, port } = gateway;
const agents = [];
for (let shard = 0; shard < 16; shard++) agents.push(await gateway.register(`bench-${shard}`));
const [victim, looping] = [await gateway.register("victim"), await gateway.register("looping")];

const blocked = (key) => httpRequest("/proxy/pay/nowhere", { authorization: `Bearer ${key}` }, "");
const storedEntries = async () =>
  (await admin.get("/ledger/status")).shards.reduce((sum, { entries }) => sum + entries, 0);

/** One connection for each shard's agent, and eight for the flood, until `work` is done. */
async function under(flood, work, busy = agents) {
  let isOver = false;
  const drive = (request, more) =>
    load({ port, connections: 1, seconds: 3600, next: () => !isOver && request, ...more });
  const traffic = Promise.all(busy.map((agent) => drive(allowedCall(agent))));
  const flooding = flood && drive(flood, { connections: 8, expected: [401, 403, 429] });
  const result = await work();
  isOver = true;
  return { result, rate: (await traffic).reduce((sum, { rate }) => sum + rate, 0), flood: await flooding };
}

async function timeKills() {
  await setTimeout(3000);
  const times = [];
  while (times.length < kills) {
    const start = performance.now();
    const { id } = await admin.post("/kills", { scope: `agent:${victim.id}`, reason: "Benchmark" });
    times.push(performance.now() - start);
    await admin.post(`/kills/${id}/release`, { reason: "Benchmark" });
    await setTimeout(200);
  }
  return times;
}

const floods = {
  "no flood": null,
  "bad keys": blocked("cs_00_1_bad"),
  "an agent looping on blocked calls": blocked(looping.key),
};
const rows = {};
for (const [name, request] of Object.entries(floods)) {
  const { result, rate, flood } = await under(request, timeKills);
  rows[name] = {
    "kill p50 ms": Math.round(median(result)),
    "kill p99 ms": Math.round(quantile(result, 0.99)),
    "allowed calls/s": Math.round(rate),
    "flood calls/s": Math.round(flood?.rate ?? 0),
  };
}
console.log(`${machine()}. ${kills} kills each, with 16 busy shards; the aim is a p99 under 100 ms.`);
console.table(rows);

for (const [name, request] of Object.entries(floods).slice(1)) {
  const before = await storedEntries();
  const { flood } = await under(request, () => setTimeout(10_000), []);
  console.log(
    `${flood.calls} more requests from ${name} added ${(await storedEntries()) - before} ledger entries.`,
  );
}
await gateway.stop();
sink.close();
