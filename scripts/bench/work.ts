// Time from submitting a report to its attestation, by how many receipts it covers, with both verifiers as processes.
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { addVerifier, claimedRefund, runVerifier, startWork } from "../../test/features/work/support.ts";
import { callerOf } from "../../test/support/caller.ts";
import { paymentsPolicy } from "../../test/support/payments-policy.ts";
import { median, startSink } from "./support/load.ts";
import { machine, startDev, usageOf } from "./support/processes.ts";

/** Quadratic time would give 4. */
const MOST_GROWTH = 1.5;
/** For the chores that follow the calls to finish. */
const SETTLING = 2000;

const { values } = parseArgs({
  options: { receipts: { type: "string", default: "10000" }, rounds: { type: "string", default: "3" } },
});
const sizes = [0, 1 / 4, 1 / 2, 1].map((share) => Math.round(share * Number(values.receipts)));

const sink = await startSink();
const server = await startDev(paymentsPolicy(sink.url), ["--quiet"]);
const gateway = { ...server, admin: { key: server.admin_key } };
const agent = callerOf(gateway, await server.register("bench"));
const verifiers = [runVerifier(await addVerifier(gateway), 1), runVerifier(await addVerifier(gateway), 2)];

/** Of workerd, and of this process and its children, which include the verifiers. */
const cpuMilliseconds = () => (usageOf(server.pid).workerd.cpu + usageOf(process.pid).node.cpu) / 1000;

async function verify(size) {
  const work = await startWork(agent);
  const claims = [];
  let made = 0;
  const refundOn = async () => {
    while (made < size) claims.push(await claimedRefund(agent, `ch_${made++}`));
  };
  await Promise.all(Array.from({ length: 32 }, refundOn));
  await setTimeout(SETTLING);
  const [cpuBefore, start] = [cpuMilliseconds(), performance.now()];
  let result = await work.submit(claims);
  while (result.status === "pending") result = await work.result();
  const elapsed = performance.now() - start;
  if (result.status !== "verified" || result.phases[2].verdict.receipts_checked !== size)
    throw new Error(`The work on ${size} receipts was not verified whole: ${result.reason}`);
  return { elapsed, cpu: cpuMilliseconds() - cpuBefore };
}

try {
  await verify(Math.min(500, sizes[1]));
  const times = sizes.map(() => []);
  for (let round = 0; round < Number(values.rounds); round++)
    for (const [index, size] of sizes.entries()) times[index].push(await verify(size));

  // The time of a report with no claims is taken off, since it would flatter the larger sizes.
  const medians = times.map((runs) => median(runs.map(({ elapsed }) => elapsed)));
  const each = sizes.map((size, index) => ((medians[index] - medians[0]) * 1000) / size);
  console.log(`${machine()}. Median of ${values.rounds}.`);
  console.table(
    sizes.map((receipts, index) => ({
      receipts,
      "ms to attestation": Math.round(medians[index]),
      "ms of CPU": median(times[index].map(({ cpu }) => cpu)),
      "µs a receipt": receipts > 0 ? Math.round(each[index]) : null,
    })),
  );
  const growth = each[3] / each[1];
  const met = growth > 0 && growth <= MOST_GROWTH;
  console.log(
    `A receipt among ${sizes[3]} costs ${growth.toFixed(2)} times one among ${sizes[1]}. Target, at most ${MOST_GROWTH}: ${met ? "met" : "NOT MET"}.`,
  );
} finally {
  await Promise.all(verifiers.map(({ stop }) => stop()));
  await server.stop();
  sink.close();
}
