import { homeOf } from "../../src/kernel/model/ids.ts";
import { verifyExport } from "../../src/kernel/model/ledger/verify.ts";
import { brokenPromises } from "./promises.ts";
import { createScheduler } from "./scheduler.ts";
import { upstreamFetch } from "./upstream.ts";
import { createHistory, createUsers } from "./users.ts";
import { runWorkload } from "./workload.ts";
import { CALM, createWorld, keyring, storages } from "./world.ts";

/** Long enough for a shard to give up on an attempt, and to start a run on approval again. */
const LONG_SILENCE = 130_000;
const DEADLINE = 1_000_000;

/** Once the faults are over, both shards must serve again, and every approved call that runs by itself must have run. */
async function recover({ scheduler, history, draft, send, api }) {
  const broken = [];
  // A message can be on its way for 7 s.
  await scheduler.sleep(8000);
  // What the first silence sets off can become a task, which the second gives up on.
  for (let silences = 0; silences < 2; silences++) {
    scheduler.skip(LONG_SILENCE);
    await scheduler.sleep(1500);
  }
  for (const agent of ["a0", "a1"]) {
    if ((await send(draft({ agent }))).refusal === "unavailable")
      broken.push("recovery: a shard does not serve after the faults");
  }
  for (const { runsAs, body } of history.calls) {
    if (runsAs && (await api("approver", "GET", `/actions/${runsAs}`)).status === "approved")
      broken.push(`recovery: ${body} was approved, and never ran by itself`);
  }
  return broken;
}

/** Signatures take most of an export's time, so checking them is optional. */
async function chainProblems(lines, entries, { signatures }) {
  if (signatures) {
    const verdict = await verifyExport(lines, keyring.trusted);
    return verdict.ok ? [] : [`recorded: ${verdict.problem}`];
  }
  const isLinked = ({ index, previous_hash }, at, chain) =>
    index === at && previous_hash === (chain[at - 1]?.current_hash ?? null);
  const chains = [...Map.groupBy(entries, ({ ledger }) => ledger).values()];
  return chains.every((chain) => chain.every(isLinked)) ? [] : ["recorded: a chain is broken"];
}

function count(counts, { calls, answers, stops }) {
  const add = (name, amount = 1) => {
    counts[name] = (counts[name] ?? 0) + amount;
  };
  add("seeds");
  add("calls", answers.length);
  for (const { scenario, requests, effects } of calls) {
    add("forwarded", requests.length);
    add("turned away", requests.filter(({ wasRead }) => !wasRead).length);
    if (effects.length > 0) add(`ran in ${scenario}`, effects.length);
  }
  for (const { refusal, headers } of answers) {
    if (refusal) add(`refused as ${refusal}`);
    if (headers?.has("countersign-replayed")) add("replayed");
  }
  for (const { kind } of stops) add(`stopped by ${kind}`);
}

/** Runs one seed, adds what happened in it to `counts`, and gives the promises that it broke. */
export async function runSeed(seed, counts, only) {
  for (const storage of Object.values(storages)) storage.rewind();
  const scheduler = createScheduler(seed);
  const history = createHistory();
  const harshness = scheduler.pick([0.2, 0.2, 1, 1, 3]);
  const odds = {
    delay: 0.02 * harshness,
    loss: 0.03 * harshness,
    repeat: 0.03 * harshness,
    crash: 0.01 * harshness,
    workerCrash: 0.04 * harshness,
    upstream: scheduler.pick([0.1, 0.5]),
  };
  const world = createWorld(scheduler, { odds, counts, withIndex: seed % 10 === 1 });
  globalThis.fetch = upstreamFetch(scheduler, history, odds);

  const ended = await world.run(async () => {
    await runWorkload(scheduler, world, history, only);
    Object.assign(odds, CALM);
    const unrecovered = await recover(createUsers(scheduler, world, history, "recovery"));
    return { unrecovered, exported: await world.send("admin", "GET", "/gate/v1/ledger/export") };
  }, DEADLINE);
  count(counts, history);
  if (ended?.exported.status !== 200) return ["recovery: the run did not end with an export"];

  const lines = ended.exported.text.trimEnd().split("\n");
  const rows = lines.slice(0, -1).map((line) => JSON.parse(line));
  const receipts = rows.map(({ receipt }) => receipt);
  for (const receipt of receipts) {
    if (receipt.operation?.startsWith("gate.") || receipt.execution_status === "not_executed") continue;
    const { clock } = world.machines[`shard-${homeOf(receipt.id)}`];
    receipt.admittedAt = clock.trueTimeOf(Date.parse(receipt.executed_at));
  }
  const entries = rows.map(({ entry }) => entry);
  return [
    ...brokenPromises(history, receipts),
    ...(await chainProblems(lines, entries, { signatures: seed % 20 === 0 })),
    ...ended.unrecovered,
  ];
}
