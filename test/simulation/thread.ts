// The entry of a worker thread: it runs its trials one after another, and reports as it goes.
import { parentPort, workerData } from "node:worker_threads";
import { runSeed } from "./run.ts";
import { prepare } from "./world.ts";

const REPORT_EVERY = 1000;

if (!workerData.verbose) console.log = console.error = () => {};
await prepare();
const reports = [];
for (const { first, last, scenario, mutation, breaks } of workerData.trials) {
  globalThis.mutation = mutation;
  const { counts, failures } = reports[reports.push({ counts: {}, failures: [] }) - 1];
  const isCaught = () => breaks && failures.some(({ problem }) => problem.startsWith(`${breaks}:`));
  for (let seed = first; seed <= last && !isCaught(); seed++) {
    for (const problem of await runSeed(seed, counts, scenario)) failures.push({ seed, problem });
    if (counts.seeds % REPORT_EVERY === 0) parentPort.postMessage({ reports, isDone: false });
  }
}
parentPort.postMessage({ reports, isDone: true });
