// npm run bench -- ledger [--entries N]: verifying an export, and appending to a long ledger.
import { spawnSync } from "node:child_process";
import { sign, verify } from "node:crypto";
import { closeSync, openSync, rmSync, statSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { bundleWorker } from "../../src/app/cli/dev/bundle.ts";
import { startRuntime } from "../../src/app/cli/dev/runtime.ts";
import { generateSecrets } from "../../src/app/cli/secrets.ts";
import { createSigner, importPublicKey } from "../../src/kernel/model/token/signing.ts";
import { manifestLine, writtenLedger } from "../../test/kernel/ledger/support/written-ledger.ts";
import { BIN } from "../../test/support/cli.ts";
import { temporaryDir } from "../../test/support/gateway.ts";
import { median } from "./support/load.ts";
import { machine } from "./support/processes.ts";
import { TYPICAL_RECEIPT } from "./support/typical-receipt.ts";

const entries = Number(
  parseArgs({ options: { entries: { type: "string", default: "1000000" } } }).values.entries,
);
const [SHORT, BATCH, ROUNDS] = [1000, 256, 21];
const dir = temporaryDir();
const secrets = generateSecrets();
const signer = createSigner(JSON.parse(secrets.SIGNING_KEY));

function report(figure, target, isMet) {
  console.log(`  ${figure} (target: ${target}): ${isMet ? "met" : "MISSED"}`);
  if (!isMet) process.exitCode = 1;
}

/** Signatures checked in a second of processor time, with nothing else to do. */
function rawRate() {
  const [key, message] = [importPublicKey(signer.publicJwk), Buffer.from(TYPICAL_RECEIPT.action_hash)];
  const signature = sign(null, message, { key: JSON.parse(secrets.SIGNING_KEY), format: "jwk" });
  const before = process.cpuUsage();
  for (let done = 0; done < 10_000; done++) verify(null, message, key, signature);
  const { user, system } = process.cpuUsage(before);
  return 10_000 / ((user + system) / 1e6);
}

function benchVerify() {
  const [path, keys] = [join(dir, "export.jsonl"), join(dir, "keys.json")];
  const [file, ledger] = [openSync(path, "w"), writtenLedger("bench/shard-0", signer)];
  for (let done = 0; done < entries; done++) writeSync(file, `${ledger.append(TYPICAL_RECEIPT)}\n`);
  writeSync(file, `${manifestLine([ledger.listing()], signer)}\n`);
  closeSync(file);
  writeFileSync(keys, JSON.stringify({ keys: [signer.publicJwk] }));

  const usage =
    'data:text/javascript,process.on("exit",()=>console.log(JSON.stringify(process.resourceUsage())))';
  const [rawBefore, start] = [rawRate(), performance.now()];
  const command = ["--import", usage, BIN, "verify", path, "--keys", keys];
  const { status, stdout } = spawnSync(process.execPath, command, {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
  if (status !== 0 || !stdout.startsWith(`OK: ${entries} entries`))
    throw new Error("The export did not verify.");
  const seconds = (performance.now() - start) / 1000;
  const raw = (rawBefore + rawRate()) / 2;
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stdout.trim().split("\n").at(-1));
  // An entry has two signatures. The time is that of every thread, start-up included.
  const rate = (2 * entries) / ((userCPUTime + systemCPUTime) / 1e6);
  const megabytes = (maxRSS * 1024) / 1e6;
  console.log(
    `verify: ${entries} entries, ${Math.round(statSync(path).size / 1e6)} MB, in ${seconds.toFixed(1)} s`,
  );
  report(`${Math.round(megabytes)} MB of memory at most`, "under 200", megabytes < 200);
  const share = `${Math.round((100 * rate) / raw)}% of the raw ${Math.round(raw)}`;
  report(`${Math.round(rate)} signatures a core-second, ${share}`, "60%", rate >= 0.6 * raw);
  rmSync(path);
}

async function benchAppend() {
  const script = await bundleWorker(join(import.meta.dirname, "support", "ledger-worker.ts"));
  const { miniflare, port } = await startRuntime({
    dir,
    script,
    vars: secrets,
    onLog: (line) => console.error(line),
  });
  async function append(ledger, count, isFresh = false) {
    const start = performance.now();
    const reply = await fetch(`http://127.0.0.1:${port}`, {
      method: "POST",
      body: JSON.stringify({ ledger, count, isFresh }),
    });
    if (!((await reply.json()) >= count)) throw new Error("The entries were not appended.");
    return (1000 * (performance.now() - start)) / count;
  }
  try {
    for (let size = 0; size < entries; size += SHORT) await append("long", SHORT);
    const [short, long] = [[], []];
    // In turns, so that the machine's moods fall on both alike.
    for (let round = 0; round < ROUNDS; round++) {
      // Emptied, not new: a new database pays for growing its files, which would flatter the long one.
      await append("short", SHORT, true);
      short.push(await append("short", BATCH));
      await append("long", SHORT);
      long.push(await append("long", BATCH));
    }
    const ratio = median(long) / median(short);
    console.log(`append, on workerd with nothing archived: medians of ${ROUNDS} batches of ${BATCH}`);
    const times = `${median(short).toFixed(0)} µs at ${SHORT} entries, ${median(long).toFixed(0)} µs at ${entries}`;
    report(`${times}: ${ratio.toFixed(2)} times`, "1.2", ratio <= 1.2);
  } finally {
    await miniflare.dispose();
  }
}

console.log(machine());
try {
  benchVerify();
  await benchAppend();
} finally {
  rmSync(dir, { recursive: true, force: true });
}
