// Well-behaved agents beside a noisy one on the same shard, and how the cost of each noise grows with its size.
// Usage: npm run bench -- neighbours [--seconds N] [part of a noise's name]
import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { callerOf } from "../../test/support/caller.ts";
import { refund } from "../../test/support/payments-policy.ts";
import { benchPolicy } from "./support/calls.ts";
import { median, quantile, startSink } from "./support/load.ts";
import { NOISE_RULES, NOISES, proposal, records, wordSearch } from "./support/noises.ts";
import { machine, startDev, usageOf } from "./support/processes.ts";

const { values, positionals } = parseArgs({
  options: { seconds: { type: "string", default: "8" } },
  allowPositionals: true,
});
const seconds = Number(values.seconds);
const [NEIGHBOURS, CALLS_A_SECOND, KILLS] = [4, 40, 5];
const sink = await startSink();
let serial = 0;

/** A gateway of one shard, so that every agent shares everything. */
async function withGateway(work) {
  const gateway = await startDev(benchPolicy(sink.url, NOISE_RULES), ["--shards", "1"]);
  const admin = callerOf(gateway, { id: "admin", key: gateway.admin_key });
  const newAgent = async () => callerOf(gateway, await gateway.register(`agent-${serial++}`));
  try {
    return await work({ ...gateway, admin, newAgent });
  } finally {
    await gateway.stop();
  }
}

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, time: performance.now() - start };
}

/** Calls leave on a schedule, whether or not the earlier ones are back, so that a pause counts for all that it delays. */
async function steadyCalls(agents, duration) {
  const calls = await Promise.all(
    Array.from({ length: duration * CALLS_A_SECOND }, async (_, index) => {
      await setTimeout((index * 1000) / CALLS_A_SECOND);
      return timed(() => refund(agents[index % agents.length], 1200).catch(() => null));
    }),
  );
  const times = calls.map(({ time }) => time);
  return { failed: calls.filter(({ result }) => result?.status !== 200).length, p99: quantile(times, 0.99) };
}

/** Makes a new agent noisy for as long as the work takes. Also gives what that agent was answered. */
async function beside(gateway, makeNoise, size, work) {
  const [agent, stop, answers] = [await gateway.newAgent(), new AbortController(), {}];
  setMaxListeners(0, stop.signal);
  const count = (answer) => {
    answers[answer] = (answers[answer] ?? 0) + 1;
  };
  const noise = makeNoise({ ...gateway, agent, size, signal: stop.signal, count });
  const result = await work(agent);
  stop.abort();
  await noise;
  return { result, answers };
}

async function measure(gateway, makeNoise, size) {
  const agents = await Promise.all(Array.from({ length: NEIGHBOURS }, gateway.newAgent));
  await steadyCalls(agents, 2);
  const quiet = await steadyCalls(agents, seconds);
  const { result: noisy, answers } = await beside(gateway, makeNoise, size, () =>
    steadyCalls(agents, seconds),
  );
  const kills = [];
  while (kills.length < KILLS) {
    const { result } = await beside(gateway, makeNoise, size, async ({ id }) => {
      await setTimeout(500 + 100 * kills.length);
      return timed(() => gateway.admin.must("POST", "/kills", { scope: `agent:${id}`, reason: "Benchmark" }));
    });
    kills.push(result.time);
  }
  return {
    failed: quiet.failed + noisy.failed,
    "quiet p99 ms": Math.round(quiet.p99),
    "p99 ms": Math.round(noisy.p99),
    ratio: Number((noisy.p99 / quiet.p99).toFixed(1)),
    "kill p50 ms": Math.round(median(kills)),
    "kill max ms": Math.round(Math.max(...kills)),
    "the noisy one got": Object.entries(answers)
      .map(([answer, times]) => `${times} ${answer}`)
      .join(", "),
  };
}

const post = (agent, path, body) =>
  agent.send(`/proxy/pay/files/${path}`, { body, headers: { "content-type": "application/json" } });

async function repeat(times, work) {
  for (let index = 0; index < times; index++) {
    const { status, text } = await work(index);
    if (status !== 200) throw new Error(`Unexpected reply:\n${text}`);
  }
}

/** Work below every limit, at a size of 1 or 10. */
const GROWTH = {
  "20 JSON bodies of 100 kB": (agent, size) => {
    const body = records(size * 100_000);
    return repeat(20, () => post(agent, "a", body));
  },
  "50 searches for 100 words": (agent, size) => {
    const body = wordSearch(size * 100, 10_000);
    return repeat(50, () => post(agent, "words", body));
  },
  "100 open actions": (agent, size) =>
    repeat(size * 100, (index) => agent.api("POST", "/actions", proposal(index, 1000))),
  "20 waiting connections": async (agent, size) => {
    const headers = { prefer: "wait=2" };
    await Promise.all(Array.from({ length: size * 20 }, () => refund(agent, 9000, { headers })));
  },
  "300 new principals": (agent, size, { admin }) =>
    repeat(size * 300, (index) =>
      admin.api("POST", "/principals", { id: `${agent.id}-${index}`, kind: "agent", roles: [] }),
    ),
};

async function growthOf(gateway, work) {
  const cpuAt = async (size) => {
    const [agent, before] = [await gateway.newAgent(), usageOf(gateway.pid).workerd.cpu];
    await work(agent, size, gateway);
    return (usageOf(gateway.pid).workerd.cpu - before) / 1000;
  };
  await cpuAt(1);
  const [usual, tenfold] = [await cpuAt(1), await cpuAt(10)];
  return { "CPU ms": usual, "at ten times": tenfold, ratio: Number((tenfold / usual).toFixed(1)) };
}

const chosen = (table) => Object.entries(table).filter(([name]) => name.includes(positionals[0] ?? ""));
const [rows, growth] = [{}, {}];
for (const [name, makeNoise] of chosen(NOISES))
  for (const size of [1, 10])
    rows[`${name} ×${size}`] = await withGateway((gateway) => measure(gateway, makeNoise, size));
console.log(
  `${machine()}. ${NEIGHBOURS} agents make ${CALLS_A_SECOND} calls a second in all, for ${seconds} s.`,
);
console.log(
  "The aims: none fails, a p99 within 3 times the quiet one, and a kill acknowledged within 250 ms.",
);
console.table(rows);
for (const [name, work] of chosen(GROWTH))
  growth[name] = await withGateway((gateway) => growthOf(gateway, work));
console.table(growth);
sink.close();
