// Calls a second and latency through `countersign dev`, beside a bare pass-through and two Node and Redis gates.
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
const startPeer = (...mode) =>
  startServer((dir) => [peer("redis-gate.ts"), dir, sink.url, JSON.stringify(issuer.publicJwk), ...mode]);
const peers = hasRedis ? { "like-for-like": await startPeer(), lean: await startPeer("lean") } : {};

const repeating = (request) => () => () => request;
const fresh = (caller) => () => {
  const calls = tokenCalls(caller, seconds * 5000);
  return () => calls.pop();
};
const targets = {
  "bare pass-through": [bare, repeating(allowedCall(agent))],
  "Countersign, allowed": [gateway, repeating(allowedCall(agent))],
  "Countersign, token": [gateway, fresh(agent)],
};
for (const [name, server] of Object.entries(peers))
  targets[`${name} gate, token`] = [server, fresh({ id: "bench", key: server.key })];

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
await Promise.all([gateway, bare, ...Object.values(peers)].map((server) => server.stop()));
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

/** Each round's two sides ran in the same minute. */
function printRatio(label, [own, other], part, { less = 0 } = {}) {
  const ratios = results[own].map((result, round) => result[part] / results[other][round][part] - less);
  const [middle, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)].map((ratio) =>
    ratio.toFixed(2),
  );
  console.log(`${label}: ${middle} (${least} to ${most})`);
}
const besideBare = (connections) => [
  `Countersign, allowed × ${connections}`,
  `bare pass-through × ${connections}`,
];
printRatio("CPU for an allowed call, against the bare Worker's", besideBare(32), "cpu");
printRatio("Added p50 on one connection, against the bare Worker's p50", besideBare(1), "p50", { less: 1 });
for (const name of Object.keys(peers))
  printRatio(
    `Calls a second against the ${name} gate`,
    ["Countersign, token × 32", `${name} gate, token × 32`],
    "rate",
  );
if (!hasRedis)
  console.log("The Node and Redis gates were left out: install redis-server to compare with them.");
