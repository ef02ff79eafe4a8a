// Whether an agent's live sessions slow its calls: two gateways, alike but for their number, measured in turns.
import { parseArgs } from "node:util";
import { Client } from "../../src/app/cli/client.ts";
import { httpRequest, load, median, startSink } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const most = Number(
  parseArgs({ options: { sessions: { type: "string", default: "10000" } } }).values.sessions,
);
const [FEW, ROUNDS, CALLS] = [10, 15, 100];
const sink = await startSink();
// Each call reads its session's context and memory, and counts in its session's budget.
const policy = `
gateway: acme
sessions: { roles: [support] }
upstreams:
  pay: { url: "${sink.url}", operations: { refund: { match: POST /refunds, remember: { refunds: "[reply.id]" } } } }
rules:
  - { id: own, operations: [pay.refund], when: body.customer == session.customer && size(memory.refunds) < 9, decision: ALLOW }
budgets:
  - { id: each, operations: [pay.refund], calls: 1000, per: 1h, by: session }`;

async function withSessions(count) {
  const gateway = await startDev(policy);
  const agent = new Client(gateway.url, (await gateway.register("support-bot")).key);
  async function open(customer) {
    const { key } = await agent.post("/sessions", { context: { customer } });
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    return httpRequest("/proxy/pay/refunds", headers, JSON.stringify({ customer }));
  }
  const requests = [];
  while (requests.length < count) {
    const batch = Array.from({ length: FEW }, (_, index) => open(`cus_${requests.length + index}`));
    requests.push(...(await Promise.all(batch)));
  }
  // The same number of sessions call on both, so that only the idle ones differ.
  const calling = requests.filter((_, index) => index % Math.floor(requests.length / FEW) === 0);
  return { gateway, count: requests.length, calling, medians: [] };
}

const sides = [await withSessions(FEW), await withSessions(most)];
for (let round = -2; round < ROUNDS; round++) {
  for (const { gateway, calling, medians } of round % 2 ? sides : sides.toReversed()) {
    let sent = 0;
    const next = () => sent < CALLS && calling[sent++ % calling.length];
    const { p50 } = await load({ port: gateway.port, connections: 1, seconds: 600, next });
    // The first two rounds warm up.
    if (round >= 0) medians.push(p50);
  }
}
console.log(`${machine()}. The median call of each of ${ROUNDS} rounds of ${CALLS}, in ms.`);
const rounded = (value) => Number(value.toFixed(1));
console.table(
  sides.map(({ count, medians }) => ({
    "live sessions": count,
    median: rounded(median(medians)),
    lowest: rounded(Math.min(...medians)),
    highest: rounded(Math.max(...medians)),
  })),
);
await Promise.all(sides.map(({ gateway }) => gateway.stop()));
sink.close();
