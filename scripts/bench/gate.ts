// Calls a second and latency through `countersign dev`, beside a bare pass-through and a Node and Redis gate.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { allowedCall, benchPolicy, issuer, tokenCalls } from "./support/calls.ts";
import { load, median, startSink } from "./support/load.ts";
import { machine, startDev, startServer, usageOf } from "./support/processes.ts";

const { values } = parseArgs({
  options: { seconds: { type: "string", default: "4" }, rounds: { type: "string", default: "3" } },
});
const [seconds, rounds] = [Number(values.seconds), Number(values.rounds)];
const peer = (name) => join(import.meta.dirname, "peers", name);
const hasRedis = !spawnSync("redis-server", ["--version"]).error;

const sink = await startSink();
const gateway = await startDev(benchPolicy(sink.url));
const agent = await gateway.register("bench");
const bare = await startServer((dir) => [peer("bare.ts"), dir, sink.url]);
const redis =
  hasRedis &&
  (await startServer((dir) => [peer("redis-gate.ts"), dir, sink.url, JSON.stringify(issuer.publicJwk)]));

const repeating = (request) => () => () => request;
const fresh = (caller) => () => {
  const calls = tokenCalls(caller, seconds * 3000);
  return () => calls.pop();
};
const targets = {
  "bare pass-through": [bare, repeating(allowedCall(agent))],
  "Countersign, allowed": [gateway, repeating(allowedCall(agent))],
  "Countersign, token": [gateway, fresh(agent)],
  ...(redis && { "Node and Redis, token": [redis, fresh({ id: "bench", key: redis.key })] }),
};

async function measure([server, prepare], connections) {
  const next = prepare();
  const cpuOf = () =>
    process.platform === "linux"
      ? Object.values(usageOf(server.pid)).reduce((sum, { cpu }) => sum + cpu, 0)
      : Number.NaN;
  const [before, forwarded] = [cpuOf(), sink.calls];
  const result = await load({ port: server.port, connections, seconds, next });
  if (sink.calls - forwarded !== result.calls) throw new Error("The upstream did not get each call once.");
  // Work that follows a call (receipts, index, checkpoints) is counted with it, and kept out of the next run.
  await setTimeout(1500);
  return { ...result, cpu: (cpuOf() - before) / result.calls };
}

// The targets take turns, so that a slow minute slows them all. The first round only warms up.
const results = {};
for (let round = 0; round <= rounds; round++) {
  for (const connections of round === 0 ? [32] : [1, 32]) {
    for (const [name, target] of Object.entries(targets)) {
      const result = await measure(target, connections);
      if (round > 0)
        results[`${name} × ${connections}`] = [...(results[`${name} × ${connections}`] ?? []), result];
    }
  }
}
await Promise.all([gateway, bare, redis].map((server) => server?.stop?.()));
sink.close();

const of = (name, part) => median(results[name].map((result) => result[part]));
const row = (name) => ({
  "calls/s": Math.round(of(name, "rate")),
  "p50 ms": Number(of(name, "p50").toFixed(2)),
  "p99 ms": Number(of(name, "p99").toFixed(1)),
  "CPU µs/call": Math.round(of(name, "cpu")),
});
console.log(`${machine()}. Medians of ${rounds} runs of ${seconds} s, by number of connections.`);
console.table(Object.fromEntries(Object.keys(results).map((name) => [name, row(name)])));
for (const path of ["allowed", "token"]) {
  const added = of(`Countersign, ${path} × 1`, "p50") - of("bare pass-through × 1", "p50");
  console.log(`Added at p50 on one connection, ${path}: ${added.toFixed(2)} ms (aim: at most 3)`);
}
if (redis) {
  const ratios = results["Countersign, token × 32"].map(
    ({ rate }, round) => rate / results["Node and Redis, token × 32"][round].rate,
  );
  console.log(
    `Against Node and Redis at 32 connections: ${median(ratios).toFixed(2)} (runs: ${ratios.map((ratio) => ratio.toFixed(2)).join(", ")}; aim: 1.0)`,
  );
} else console.log("The Node and Redis gate was left out: install redis-server to compare with it.");
