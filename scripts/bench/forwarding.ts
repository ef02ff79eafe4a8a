// Memory while a large reply streams through, and the cost of matching among GitHub's operations.
import { once } from "node:events";
import { createServer, get } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { parseArgs } from "node:util";
import { createGzip } from "node:zlib";
import { draftFromOpenApi } from "../../src/app/cli/openapi/draft.ts";
import { matchOperation } from "../../src/kernel/protocols/http/path.ts";
import { paymentsPolicy } from "../../test/support/payments-policy.ts";
import { loadPolicy } from "../../test/support/policy.ts";
import { machine, startDev, usageOf } from "./support/processes.ts";

const { values } = parseArgs({
  options: { megabytes: { type: "string", default: "100" }, matches: { type: "string", default: "200000" } },
});
const [megabytes, matches] = [Number(values.megabytes), Number(values.matches)];
/** An isolate has 128 MB, which all its requests share. */
const MOST_GROWTH_MB = 64;
const verdict = (isMet) => (isMet ? "met" : "NOT met");
console.log(machine());

const block = Buffer.alloc(1e6);
for (let at = 0; at < block.length; at += 50_000) crypto.getRandomValues(block.subarray(at, at + 50_000));
const upstream = createServer(({ url }, response) => {
  const [, , coding, size] = url.split("/");
  const body = Readable.from(Array(Number(size)).fill(block));
  if (coding === "plain") body.pipe(response);
  else body.pipe(createGzip({ level: 0 })).pipe(response.setHeader("content-encoding", "gzip"));
});
await once(upstream.listen(0, "127.0.0.1"), "listening");
const gateway = await startDev(paymentsPolicy(`http://127.0.0.1:${upstream.address().port}`));
const { key } = await gateway.register("bench");
const memory = () => usageOf(gateway.pid).workerd.memory;

/** The highest resident memory of workerd while the reply passes. */
async function peakDuring(coding, size) {
  const headers = { authorization: `Bearer ${key}` };
  const [reply] = await once(
    get(`${gateway.url}/proxy/pay/files/${coding}/${size}`, { headers }),
    "response",
  );
  let [received, sampled, peak] = [0, 0, 0];
  for await (const chunk of reply) {
    received += chunk.length;
    if (received - sampled > (size * 1e6) / 20) [sampled, peak] = [received, Math.max(peak, memory())];
  }
  if (received < size * 1e6) throw new Error(`Only ${received} bytes came.`);
  return peak;
}

await peakDuring("plain", 5);
const atRest = memory();
for (const coding of ["plain", "gzip"]) {
  for (const size of [megabytes, 4 * megabytes]) {
    const before = usageOf(gateway.pid).workerd.cpu;
    const growth = (await peakDuring(coding, size)) - atRest;
    const cpu = ((usageOf(gateway.pid).workerd.cpu - before) / 1000 / size).toFixed(1);
    const target = `target under ${MOST_GROWTH_MB}: ${verdict(growth < MOST_GROWTH_MB)}`;
    console.log(
      `${size} MB ${coding} reply: workerd peaked ${growth.toFixed(0)} MB above rest (${target}), ${cpu} ms of CPU a MB`,
    );
  }
}
await gateway.stop();
upstream.close().closeAllConnections();

const document = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");
const tables = [["pulls"], undefined].map((tag) =>
  loadPolicy(draftFromOpenApi(document, { name: "gh", gateway: "bench", tag }).policy).upstreams.get("gh"),
);
function timed(github) {
  const start = performance.now();
  for (let index = 0; index < matches; index++)
    matchOperation(github, "PUT", `/repos/a/b/pulls/${index}/merge`);
  return ((performance.now() - start) * 1000) / matches;
}
// In turns, so that warming up favours neither.
const rounds = Array.from({ length: 5 }, () => tables.map(timed));
const [few, all] = tables.map(({ operations }, index) => {
  const micros = Math.min(...rounds.map((round) => round[index]));
  console.log(`${operations.size} operations: ${micros.toFixed(1)} µs a match`);
  return micros;
});
console.log(`All against few: ${(all / few).toFixed(2)} times (target under 2: ${verdict(all / few < 2)})`);
