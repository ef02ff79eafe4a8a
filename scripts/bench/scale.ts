// How the allowed path's speed changes with the number of rules and agents, and with the body's size.
import { parseArgs } from "node:util";
import { allowedCall, benchPolicy } from "./support/calls.ts";
import { httpRequest, load, median, startSink } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const options = { seconds: { type: "string", default: "3" }, agents: { type: "string", default: "10000" } };
const { values } = parseArgs({ options });
const [seconds, manyAgents] = [Number(values.seconds), Number(values.agents)];
const sink = await startSink();
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** The sample's five rules, and more with a condition each. `operationOf` says which operation each is about. */
function policyWith(count, operationOf) {
  const rule = (index) =>
    `  - { id: r${index}, operations: [pay.${operationOf(index)}], when: 'target == "ch_${index}x"', decision: BLOCK }`;
  const operations = times(count / 5, (index) => `      op${index}: { match: POST /v1/op${index} }\n`).join(
    "",
  );
  return benchPolicy(sink.url, times(count - 5, rule).join("\n")).replace(
    "    operations:\n",
    `$&${operations}`,
  );
}

async function start(policy, agentCount = 10) {
  const gateway = await startDev(policy);
  const calls = [];
  for (let index = 0; index < agentCount; index++)
    calls.push(allowedCall(await gateway.register(`bench-${index}`)));
  let turn = 0;
  return { ...gateway, next: () => calls[turn++ % calls.length] };
}

/** The two take turns, after one round of warming up. */
async function compare(title, small, large) {
  const rates = [];
  for (let round = 0; round <= 5; round++) {
    const rateOf = async ({ port, next }) => (await load({ port, connections: 32, seconds, next })).rate;
    rates.push([await rateOf(small), await rateOf(large)]);
  }
  const middle = (of) => median(rates.slice(1).map(of));
  console.log(
    `${title}: ${Math.round(middle(([a]) => a))} against ${Math.round(middle(([, b]) => b))} calls/s, ratio ${middle(([a, b]) => b / a).toFixed(2)}`,
  );
  await large.stop();
}

console.log(
  `${machine()}. Medians of 5 runs of ${seconds} s at 32 connections; the aim is a ratio of 0.8 or more.`,
);
const fiveEach = (index) => `op${Math.floor(index / 5)}`;
const small = await start(policyWith(10, fiveEach));
await compare(
  "10 against 1,000 rules, five for each operation",
  small,
  await start(policyWith(1000, fiveEach)),
);
await compare(
  "10 against 1,000 rules, all on the called operation",
  small,
  await start(policyWith(1000, () => "refund")),
);
await compare(
  `10 against ${manyAgents} agents, all calling`,
  small,
  await start(policyWith(10, fiveEach), manyAgents),
);

const { key } = await small.register("bodies");
const rows = {};
for (const size of [1000, 10_000, 100_000, 1_000_000, 10 * 1024 * 1024]) {
  const item = JSON.stringify({ sku: "sku_0123456789", quantity: 3, note: "x".repeat(50) });
  const body =
    `{"charge":"ch_1","amount":1,"items":[${times(Math.floor((size - 40) / (item.length + 1)), () => item)}]}`.padEnd(
      size,
    );
  const request = httpRequest(
    "/proxy/pay/v1/refunds",
    { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body,
  );
  const { p50 } = await load({ port: small.port, connections: 1, seconds: seconds * 2, next: () => request });
  rows[`${size} bytes of JSON`] = {
    "p50 ms": Number(p50.toFixed(1)),
    "ms per MB": Math.round((p50 * 1e6) / size),
  };
}
console.table(rows);
await small.stop();
sink.close();
