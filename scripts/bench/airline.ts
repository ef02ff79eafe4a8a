// What examples/airline/policy.yaml stops in recorded conversations of a support agent, and what that costs.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { gunzipSync } from "node:zlib";
import { Client } from "../../src/app/cli/client.ts";
import { airlinePolicy, playConversation, serveAirline } from "./support/airline.ts";
import { median, quantile } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const { data } = parseArgs({
  options: { data: { type: "string", default: process.env.TAU_AIRLINE ?? "../shared/vectors/tau-airline" } },
}).values;
const file = join(data, "runs.json.gz");
if (!existsSync(file)) {
  console.log(`Skipped: there is no ${file}. Name its folder with --data; docs/facts.md describes it.`);
  process.exit(0);
}
const conversations = JSON.parse(gunzipSync(readFileSync(file)).toString());

const airline = await serveAirline();
const allowAll = `
gateway: airline
sessions: { roles: [support] }
upstreams: { air: { protocol: mcp, url: "${airline.url}" } }
rules: [{ id: all, operations: [air.*], decision: ALLOW }]`;

async function start(policy) {
  const gateway = await startDev(policy);
  return { gateway, agent: new Client(gateway.url, (await gateway.register("support-bot")).key), calls: [] };
}
const [guarded, plain] = [await start(airlinePolicy(airline.url)), await start(allowAll)];
// In turns, so that the machine's noise falls on both alike.
for (const conversation of conversations)
  for (const { gateway, agent, calls } of [guarded, plain])
    calls.push(...(await playConversation(gateway.url, agent, airline, conversation)));
await Promise.all([guarded.gateway.stop(), plain.gateway.stop()]);
airline.close();

const KINDS = ["wrong", "right", "rejected by the service", "not a write"];
const kindOf = ({ label, records }) => label ?? KINDS[records ? 2 : 3];
const count = (calls, test) => calls.filter(test).length;
const rowsOf = (names, row) => Object.fromEntries(names.map((name) => [name, row(name)]));

console.log(`${conversations.length} conversations, ${guarded.calls.length} calls. ${machine()}.`);
console.table(
  rowsOf(KINDS, (kind) => {
    const calls = guarded.calls.filter((call) => kindOf(call) === kind);
    return {
      calls: calls.length,
      stopped: count(calls, ({ stopped }) => stopped),
      blocked: count(calls, ({ code }) => code === "policy_blocked"),
      "put to a person": count(calls, ({ code }) => code === "approval_pending"),
    };
  }),
);

console.log("Calls stopped, by the rules that decided:");
console.table(
  rowsOf([...new Set(guarded.calls.flatMap(({ rules }) => rules))].sort(), (rule) =>
    rowsOf(KINDS, (kind) =>
      count(guarded.calls, (call) => kindOf(call) === kind && call.rules.includes(rule)),
    ),
  ),
);

console.log("Calls that ran, in ms, beside the same calls under a policy that allows everything:");
const pairs = guarded.calls
  .map((call, index) => ({ ...call, plain: plain.calls[index].milliseconds }))
  .filter(({ stopped }) => !stopped);
const rounded = (value) => Number(value.toFixed(1));
console.table(
  Object.entries(Object.groupBy(pairs, ({ lookUps }) => lookUps)).map(([lookUps, calls]) => {
    const added = calls.map(({ milliseconds, plain }) => milliseconds - plain);
    return {
      "look-ups": Number(lookUps),
      calls: calls.length,
      "allow-all p50": rounded(median(calls.map(({ plain }) => plain))),
      "policy p50": rounded(median(calls.map(({ milliseconds }) => milliseconds))),
      "added p50": rounded(median(added)),
      "added p90": rounded(quantile(added, 0.9)),
    };
  }),
);
