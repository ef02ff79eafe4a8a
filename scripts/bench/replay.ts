// npm run bench -- replay [--actions N]: records N real calls, then replays them as `policy replay` does.
import { parseArgs } from "node:util";
import { ReplayTally } from "../../src/features/replay/model/report.ts";
import { paymentsPolicy } from "../../test/support/payments-policy.ts";
import { httpRequest, load, startSink } from "./support/load.ts";
import { machine, startDev, usageOf } from "./support/processes.ts";

const TARGET = { actions: 100_000, seconds: 30 };
const PAGES = 10;
/** Garbage collection moves the resident size by about this much, whatever the work. */
const FLAT_WITHIN = 1.15;

const { values } = parseArgs({ options: { actions: { type: "string", default: String(TARGET.actions) } } });
const actions = Number(values.actions);
const sink = await startSink();
const policy = paymentsPolicy(sink.url);
const gateway = await startDev(policy);
const agents = [];
for (let index = 0; index < 4; index++) agents.push(await gateway.register(`agent-${index}`));

let [made, overLimit] = [0, 0];
function nextCall() {
  if (made === actions) return null;
  const amount = (++made * 37) % 5000;
  if (amount > 4000) overLimit++;
  const headers = {
    authorization: `Bearer ${agents[made % agents.length].key}`,
    "content-type": "application/json",
  };
  return httpRequest("/proxy/pay/v1/refunds", headers, JSON.stringify({ charge: `ch_${made}`, amount }));
}
await load({ port: gateway.port, connections: 32, seconds: Number.POSITIVE_INFINITY, next: nextCall });

async function replay(candidate) {
  const [tally, memory, start] = [new ReplayTally(), [], performance.now()];
  const limit = Math.min(10_000, Math.ceil(actions / PAGES));
  const cpuBefore = usageOf(gateway.pid).workerd.cpu;
  let cursor = null;
  do {
    const page = await gateway.admin.post("/policy/replay", {
      policy: candidate,
      limit,
      ...(cursor && { cursor }),
    });
    tally.addReport(page);
    memory.push(Math.round(usageOf(gateway.pid).workerd.memory));
    cursor = page.next;
  } while (cursor);
  const cpu = (usageOf(gateway.pid).workerd.cpu - cpuBefore) / tally.judged;
  return { ...tally.report, memory, cpu, seconds: (performance.now() - start) / 1000 };
}

const same = await replay(policy);
const stricter = await replay(policy.replace("amount > 5000", "amount > 4000"));
await gateway.stop();
sink.close();

console.log(`${machine()}; ${actions} recorded calls`);
for (const [name, { judged, changed, unjudged, seconds, memory, cpu }] of Object.entries({
  same,
  stricter,
})) {
  const rate = Math.round(judged / seconds);
  console.log(
    `${name} policy: ${judged} judged, ${changed} changed, ${unjudged} not, ${seconds.toFixed(1)} s, ${rate}/s, ${Math.round(cpu)} µs of CPU a call`,
  );
  console.log(`  workerd after each page, MB: ${memory.join(" ")}`);
}
const slowest = Math.max(same.seconds, stricter.seconds);
const samples = [...same.memory, ...stricter.memory];
const growth =
  Math.max(...samples.slice(samples.length / 4)) /
  Math.max(...samples.slice(0, Math.ceil(samples.length / 4)));
const checks = {
  "every call judged, and exactly the expected ones changed":
    [same, stricter].every(({ judged }) => judged === actions) &&
    same.changed === 0 &&
    stricter.changed === overLimit,
  "nothing sent upstream": sink.calls === actions,
  [`${TARGET.actions} calls in under ${TARGET.seconds} s${actions < TARGET.actions ? " (extrapolated)" : ""}`]:
    (slowest * TARGET.actions) / actions < TARGET.seconds,
  [`flat memory (later peak / first quarter's peak = ${growth.toFixed(2)})`]: growth <= FLAT_WITHIN,
};
for (const [name, isMet] of Object.entries(checks)) console.log(`${isMet ? "met" : "NOT MET"}: ${name}`);
if (Object.values(checks).includes(false)) process.exitCode = 1;
