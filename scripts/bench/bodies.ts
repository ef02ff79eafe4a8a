// Ten bodies of the largest size at once, then ten readings of one that is held.
// Local workerd has no memory limit, so its heap is capped in its place.
// Usage: npm run bench -- bodies [part of a kind's name]
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { MAX_JSON_VALUES } from "../../src/kernel/model/json/parse.ts";
import { callerOf } from "../../test/support/caller.ts";
import { startUpstream } from "../../test/support/upstream.ts";
import { benchPolicy } from "./support/calls.ts";
import { machine, startDev } from "./support/processes.ts";

const LIMIT = 10 * 1024 * 1024;
const MOST = MAX_JSON_VALUES - 2;
/** An isolate's 128 MB, less the bodies' own bytes, which lie outside the heap. */
const HEAP_MB = 85;
const EXHAUSTED = "workerd ran out of memory";
process.env.MINIFLARE_WORKERD_V8_FLAGS = `--max-old-space-size=${HEAP_MB}`;

const filled = (item, count = Math.floor((LIMIT - 20) / (Buffer.byteLength(item) + 1))) =>
  `{"items":[${Array(count).fill(item)}]}`.padEnd(LIMIT - count * (Buffer.byteLength(item) - item.length));
const records = filled(JSON.stringify({ sku: "sku_0123456789", quantity: 3, note: "x".repeat(50) }));
const json = { "content-type": "application/json" };
const kinds = {
  "a file": [Buffer.alloc(LIMIT, 1), { "content-type": "application/octet-stream" }],
  "JSON, one string": [filled(JSON.stringify("x".repeat(LIMIT - 30))), json],
  "JSON, one string beyond Latin-1": [filled(JSON.stringify(`✓${"x".repeat(LIMIT - 40)}`)), json],
  "JSON, one string of escapes": [filled(JSON.stringify("\n".repeat(LIMIT / 2 - 20))), json],
  "JSON, white space, gzipped": [gzipSync("{}".padEnd(LIMIT)), { ...json, "content-encoding": "gzip" }],
  "a form, one field of escapes": [
    `a=${"%2B+".repeat(LIMIT / 4 - 1)}`,
    { "content-type": "application/x-www-form-urlencoded" },
  ],
  "JSON, records": [records, json],
  "JSON, records, gzipped": [gzipSync(records), { ...json, "content-encoding": "gzip" }],
  "JSON, the most objects": [filled("{}", MOST), json],
  "JSON, the most arrays": [filled("[1]", MOST / 2), json],
  "JSON, the most keys": [
    `{${Array.from({ length: MOST }, (_, index) => `"key-${index}":"v"`)}}`.padEnd(LIMIT),
    json,
  ],
  "JSON, the most long numbers": [filled("9007199254740993", MOST), json],
};

async function tenAtOnce(ask, success) {
  const once = () =>
    ask().then(
      ({ refusal }) => refusal ?? success,
      () => EXHAUSTED,
    );
  const outcomes = Object.groupBy(await Promise.all(Array.from({ length: 10 }, once)), String);
  return Object.fromEntries(Object.entries(outcomes).map(([what, all]) => [what, all.length]));
}

const HELD = `  - { id: held, operations: [pay.files], when: 'path.rest == "held"', decision: REQUIRE_APPROVAL }`;

// A slow upstream keeps as many bodies in the Worker as it will take.
const upstream = await startUpstream((_received, response) => setTimeout(500).then(() => response.end()));
const rows = {};
for (const [name, [body, headers]] of Object.entries(kinds)) {
  if (!name.includes(process.argv[2] ?? "")) continue;
  const gateway = await startDev(benchPolicy(upstream.url, HELD));
  const agent = callerOf(gateway, await gateway.register("bench"));
  const send = (path) => agent.send(`/proxy/pay/files/${path}`, { body, headers });
  rows[name] = await tenAtOnce(() => send("a"), "forwarded");
  const id = (await send("held").catch(() => null))?.json.error.action_id;
  rows[`${name}: held`] = await tenAtOnce(() => agent.api("GET", `/actions/${id}`), "read back");
  upstream.reset();
  await gateway.stop();
}
upstream.close();
console.log(`${machine()}. Ten bodies of 10 MiB at once, with V8's heap capped at ${HEAP_MB} MB.`);
console.table(rows);
if (Object.values(rows).some((row) => EXHAUSTED in row)) process.exitCode = 1;
