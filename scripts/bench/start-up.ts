// The Worker's size as wrangler builds it, and the time from starting workerd to its first answers.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { bundleWorker } from "../../src/app/cli/dev/bundle.ts";
import { startLocalGateway } from "../../src/app/cli/dev/local-gateway.ts";
import { wrangler } from "../../src/app/cli/wrangler.ts";
import { temporaryDir } from "../../test/support/gateway.ts";
import { benchPolicy } from "./support/calls.ts";
import { median } from "./support/load.ts";
import { machine, startDev } from "./support/processes.ts";

const out = temporaryDir();
await wrangler(["deploy", "--dry-run", "--outdir", out]);
const scripts = {
  gateway: readFileSync(join(out, "index.js"), "utf8"),
  bare: await bundleWorker(join(import.meta.dirname, "peers", "bare-worker.ts")),
};
rmSync(out, { recursive: true });

async function timed(start) {
  const before = performance.now();
  const { stop, dir } = await start();
  const took = performance.now() - before;
  await stop();
  rmSync(dir, { recursive: true, force: true });
  return took;
}

const runtimeWith = (script) => async () => {
  const dir = temporaryDir();
  return { dir, ...(await startLocalGateway({ dir, port: 0, name: "bench", vars: {}, script, onLog() {} })) };
};

const times = { gateway: [], bare: [], dev: [] };
for (let round = 0; round < 7; round++) {
  for (const name of ["gateway", "bare"]) times[name].push(await timed(runtimeWith(scripts[name])));
  times.dev.push(await timed(() => startDev(benchPolicy("https://pay.example"))));
}
const [gateway, bare, dev] = Object.values(times).map((all) => Math.round(median(all)));
console.log(`${machine()}. Medians of 7.`);
console.log(
  `Bundle: ${Math.round(scripts.gateway.length / 1000)} kB, ${Math.round(gzipSync(scripts.gateway).length / 1000)} kB gzipped (aim: under 1,000).`,
);
console.log(
  `The runtime starts in ${gateway} ms with the gateway and ${bare} ms with a bare Worker, so loading it takes about ${gateway - bare} ms (Cloudflare allows 1,000).`,
);
console.log(`countersign dev is ready in ${dev} ms, on an empty folder.`);
