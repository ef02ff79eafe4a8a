// How long the console's pages take over many receipts and waiting actions, all made by real calls.
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { callerOf } from "../../test/support/caller.ts";
import { signIn } from "../../test/support/passkey.ts";
import { paymentsPolicy } from "../../test/support/payments-policy.ts";
import { startUpstream } from "../../test/support/upstream.ts";
import { httpRequest, load, median, quantile } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const TARGET_MS = 300;
const AGENTS = 40;

const number = (initial) => ({ type: "string", default: initial });
const { values } = parseArgs({
  options: { receipts: number("100000"), waiting: number("1000"), rounds: number("20") },
});
const [receipts, waiting, rounds] = [values.receipts, values.waiting, values.rounds].map(Number);

const upstream = await startUpstream(({ text }, response) => {
  upstream.received.length = 0;
  response.writeHead(text.includes("ch_lost") ? 500 : 200, { "content-length": 2 }).end("{}");
});
const gateway = await startDev(paymentsPolicy(upstream.url, { more: "max_pending: 10000" }));
const admin = callerOf(gateway, { id: "admin", key: gateway.admin_key });
const agents = [];
while (agents.length < AGENTS) agents.push(await gateway.register(`agent-${agents.length}`));
const person = { id: "finance-lead", kind: "person", roles: ["admin", "finance"] };
await admin.must("POST", "/principals", person);
const ui = await signIn({ url: gateway.url, admin }, person);

function post(serial, path, body) {
  const headers = {
    authorization: `Bearer ${agents[serial % AGENTS].key}`,
    "content-type": "application/json",
  };
  return httpRequest(`/proxy/pay${path}`, headers, JSON.stringify(body));
}

const largeRefund = (serial) => post(serial, "/v1/refunds", { charge: `ch_${serial}`, amount: 9000 });

/** Mostly allowed, with a few blocked and a few whose outcome is unknown. */
function ordinaryCall(serial) {
  if (serial % 23 === 0) return post(serial, "/v1/payouts", {});
  if (serial % AGENTS !== 7 && serial % 11 === 0) return post(serial, "/files/notes", {});
  return post(serial, "/v1/refunds", {
    charge: serial % 499 === 1 ? "ch_lost" : `ch_${serial % 20_000}`,
    amount: 100,
  });
}

async function send(count, callOf, expected) {
  let sent = 0;
  const next = () => {
    if (sent % 10_000 === 0 && sent > 0 && sent < count) console.error(`${sent} of ${count} calls`);
    return sent < count && callOf(sent++);
  };
  await load({ port: gateway.port, connections: 32, seconds: Number.POSITIVE_INFINITY, next, expected });
}

await send(waiting, largeRefund, [428]);
await send(receipts - waiting, ordinaryCall, [200, 403, 500]);
const filledAt = performance.now();
const progress = async () => (await admin.must("GET", "/index")).items;
const indexedIn = (ledgers) => ledgers.reduce((sum, { indexed }) => sum + indexed, 0);
let ledgers = [];
do {
  if (performance.now() - filledAt > 120_000) throw new Error("The index did not catch up.");
  await setTimeout(100);
  ledgers = await progress();
} while (indexedIn(ledgers) < receipts || ledgers.some(({ size, indexed }) => indexed < size));
const lag = performance.now() - filledAt;

const first = async (path) => (await admin.must("GET", path)).items[0].id;
const action = await first("/actions?status=pending&limit=1");
const { next: cursor } = await admin.must("GET", "/receipts?limit=1000&agent=agent-0");
const pages = [
  "",
  "?view=all",
  `/actions/${action}`,
  "/overview",
  "/overview?period=30d",
  "/kill",
  "/kill?scope=all",
  "/activity",
  "/activity?period=30d",
  `/activity?cursor=${cursor ?? ""}`,
  "/activity?agent=agent-7",
  "/activity?operation=pay.refund",
  "/activity?target=ch_77",
  "/activity?outcome=blocked",
  "/activity?agent=agent-7&outcome=waiting&since=24h",
  "/activity?operation=gate.kill*",
  "/activity?operation=pay.refund&outcome=blocked",
  // The worst case: each filter is common and they never meet, so it reads every call of the agent's shard.
  "/activity?agent=agent-7&operation=pay.files",
  "/activity/unknown",
  `/receipts/${await first("/receipts?outcome=unknown&limit=1")}`,
  "/standing",
  "/agents",
  "/principals/agent-7",
  "/people",
  "/keys",
  "/policy",
  "/work",
];

async function measure(name, request) {
  const times = [];
  while (times.length < rounds) {
    const start = performance.now();
    const { status } = await request();
    if (status !== 200) throw new Error(`${name} answered ${status}.`);
    times.push(performance.now() - start);
  }
  const [middle, slowest] = [median(times), quantile(times, 1)];
  console.log(`${middle.toFixed(0).padStart(6)} ${slowest.toFixed(0).padStart(8)}  ${name}`);
  return slowest;
}

console.log(machine());
console.log(`${indexedIn(ledgers)} receipts in ${ledgers.length} ledgers, and ${waiting} waiting actions.`);
console.log(`The index caught up ${lag.toFixed(0)} ms after the last call.\n`);
console.log(`median  slowest  (ms, ${rounds} requests each, the first included)`);
const slowest = [];
for (const path of pages) slowest.push(await measure(`/gate/console${path}`, () => ui.get(path)));
await measure("/gate/v1/receipts?agent=agent-7 (not a page)", () =>
  admin.api("GET", "/receipts?agent=agent-7"),
);

const worst = Math.max(...slowest);
const verdict = worst <= TARGET_MS ? "met" : "MISSED";
console.log(
  `\nSlowest page: ${worst.toFixed(0)} ms. The target of ${TARGET_MS} ms is ${verdict} at this size.`,
);
await gateway.stop();
upstream.close();
process.exitCode = worst <= TARGET_MS ? 0 : 1;
