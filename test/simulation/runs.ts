// The entry of a worker thread: it runs a range of seeds and reports as it goes.
import { parentPort, workerData } from "node:worker_threads";
import { brokenPromises } from "./promises.ts";
import { createScheduler } from "./scheduler.ts";
import { BUSY_FOR, scheduleWorkload, upstreamFetch } from "./workload.ts";
import { CALM, createWorld, prepare, storages } from "./world.ts";

/** Long enough for the last attempt to be given up on, which takes two minutes. */
const SETTLED_AFTER = 170_000;
const REPORT_EVERY = 1000;
const counts = { seeds: 0, calls: 0, forwarded: 0, stops: 0, delay: 0, loss: 0, repeat: 0, crash: 0 };

async function run(seed) {
  for (const storage of Object.values(storages)) storage.rewind();
  const scheduler = createScheduler(seed);
  const history = {
    serial: 0,
    calls: [],
    received: [],
    granted: new Map(),
    acknowledged: [],
    stops: [],
    admissions: new Map(),
  };
  const harshness = scheduler.pick([0.2, 1, 1, 3]);
  const odds = {
    delay: 0.02 * harshness,
    loss: 0.03 * harshness,
    repeat: 0.03 * harshness,
    crash: 0.01 * harshness,
  };

  function observe({ name, input }, { value }) {
    const id = name === "admit" && value?.kind === "admitted" && input.entry.receipt.id;
    if (id && !history.admissions.has(id))
      history.admissions.set(id, { agent: input.call.agent, at: scheduler.now });
  }

  const world = createWorld(scheduler, {
    odds,
    counts,
    observe: (message, answer) => observe(message, answer ?? {}),
  });
  globalThis.fetch = upstreamFetch(scheduler, history, odds);
  const allowedCall = scheduleWorkload(scheduler, world, history);
  scheduler.after(BUSY_FOR + 10_000, () => Object.assign(odds, CALM));
  // Once the faults are over, both shards must serve again.
  const afterwards = [];
  for (const agent of ["a0", "a1"]) {
    scheduler.after(BUSY_FOR + 30_000, async () => afterwards.push((await allowedCall(agent)).refused));
  }
  await world.run(BUSY_FOR + SETTLED_AFTER);

  counts.seeds++;
  counts.calls += history.calls.length;
  counts.forwarded += history.received.length;
  counts.stops += history.stops.length;
  const broken = await brokenPromises(history, { signatures: seed % 20 === 0 });
  const recovered = afterwards.length === 2 && !afterwards.includes("unavailable");
  return recovered ? broken : [...broken, "recovery: a shard does not serve after the faults"];
}

const { first, last, stopAtFirst, verbose } = workerData;
if (!verbose) console.log = console.error = () => {};
await prepare();
const failures = [];
for (let seed = first; seed <= last && !(stopAtFirst && failures.length > 0); seed++) {
  for (const problem of await run(seed)) failures.push({ seed, problem });
  if (counts.seeds % REPORT_EVERY === 0) parentPort.postMessage({ counts, failures, isDone: false });
}
parentPort.postMessage({ counts, failures, isDone: true });
