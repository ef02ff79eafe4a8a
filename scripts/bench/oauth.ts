// What an MCP call costs with an OAuth access token, against the same call with a key.
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { connectHost, engineer } from "../../test/features/oauth/support.ts";
import { callerOf } from "../../test/support/caller.ts";
import { httpRequest, load, median, startSink } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const { values } = parseArgs({
  options: { seconds: { type: "string", default: "2" }, rounds: { type: "string", default: "10" } },
});
const [seconds, rounds] = [Number(values.seconds), Number(values.rounds)];
const MOST_RATIO = 1.1;
const REVISION = "2026-07-28";

const sink = await startSink('{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","content":[]}}');
const policy = `gateway: acme
upstreams:
  shop: { protocol: mcp, url: "${sink.url}", operations: { lookup: { type: read } } }
rules: [{ id: reads, operations: [shop.lookup], roles: [support], decision: ALLOW }]
sign_in: { agents: { for_roles: [support] } }
`;
// One shard, so that both callers have the same ledger behind them.
const gateway = await startDev(policy, ["--shards", "1"]);
const admin = callerOf(gateway, { id: "admin", key: gateway.admin_key });
const person = async (roles) =>
  callerOf(gateway, await admin.must("POST", "/principals", { id: "engineer", kind: "person", roles }));
const asTestsSeeIt = { url: gateway.url, admin, person };
const { access_token } = await connectHost(asTestsSeeIt, await engineer(asTestsSeeIt));

function callWith(bearer) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientInfo": { name: "bench", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const headers = {
    host: new URL(gateway.url).host,
    authorization: `Bearer ${bearer}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": REVISION,
    "mcp-method": "tools/call",
    "mcp-name": "lookup",
  };
  const message = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "lookup", arguments: {}, _meta },
  };
  return httpRequest("/proxy/shop", headers, JSON.stringify(message));
}
const calls = { key: callWith((await gateway.register("bench")).key), token: callWith(access_token) };

async function measure(request, connections) {
  const forwarded = sink.calls;
  const result = await load({ port: gateway.port, connections, seconds, next: () => request });
  if (sink.calls - forwarded !== result.calls) throw new Error("The upstream did not get each call once.");
  // Work that follows a call is kept out of the next run.
  await setTimeout(1000);
  return result;
}

console.log(`${machine()}. Medians of ${rounds} pairs of ${seconds} s runs.`);
for (const [connections, unit, costOf] of [
  [32, "ms a call", ({ rate }) => 1000 / rate],
  [1, "ms at p50", ({ p50 }) => p50],
]) {
  const pairs = [];
  // Each goes first in turn, so that a growing ledger favours neither. The first round only warms up.
  for (let round = 0; round <= rounds; round++) {
    const pair = {};
    for (const name of round % 2 ? ["key", "token"] : ["token", "key"])
      pair[name] = costOf(await measure(calls[name], connections));
    if (round > 0) pairs.push(pair);
  }
  const ratios = pairs.map(({ key, token }) => token / key);
  const [key, token] = ["key", "token"].map((name) => median(pairs.map((pair) => pair[name])).toFixed(2));
  const spread = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
  const verdict = median(ratios) <= MOST_RATIO ? "met" : "NOT met";
  console.log(
    `${connections} at once: key ${key}, token ${token} ${unit}. Ratio ${median(ratios).toFixed(2)} (${spread}; target at most ${MOST_RATIO}: ${verdict})`,
  );
}
await gateway.stop();
sink.close();
