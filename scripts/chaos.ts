// npm run chaos [-- --rounds N]: kill -9 on the real runtime under load, again and again.
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startGateway } from "../test/support/gateway.ts";
import { contractDigest, createIssuer } from "../test/support/issuer.ts";
import { PAY_SECRET, paymentsPolicy, refund, refundRequest } from "../test/support/payments-policy.ts";
import { startUpstream } from "../test/support/upstream.ts";
import { createRetried, RETRIED_RULES, retriedUpstreams } from "./chaos-retries.ts";

const rounds = Number(parseArgs({ options: { rounds: { type: "string", default: "50" } } }).values.rounds);
const retried = createRetried();
const upstream = await startUpstream(async (received, response) => {
  await setTimeout(Math.random() * 30);
  return received.url.startsWith("/v1/") ? response.end("{}") : retried.respond(received, response);
});
const issuer = await createIssuer();
const policy = paymentsPolicy(upstream.url, {
  rules: RETRIED_RULES,
  more: `max_pending: 10000\nissuers: [${issuer.entry}]`,
}).replace("upstreams:", `upstreams:${retriedUpstreams(upstream.url)}`);
const gateway = await startGateway({ policy, vars: { UPSTREAM_PAY: PAY_SECRET } });
const [finance, victim] = [await gateway.person(["finance"]), await gateway.agent()];
const agents = await Promise.all(Array.from({ length: 8 }, () => gateway.agent()));

const problems = [];
const acknowledged = { approvals: [], kills: [] };
/** The grants of this round, which are presented again after the crash. */
let grants = [];
let serial = 0;
const present = ({ agent, charge, token }) =>
  refund(agent, 9000, { charge, headers: { "countersign-token": token } });

async function presentTwice(grant) {
  grants.push(grant);
  await Promise.all([present(grant), present(grant)]);
}

const kinds = [
  (agent, charge) => refund(agent, 1, { charge }),
  async (agent, charge) =>
    presentTwice({ agent, charge, token: await issuer.sign(agent.id, refundRequest(9000, charge)) }),
  async (agent, charge) => {
    const { id, action_hash } = await agent.must("POST", "/actions", {
      request: refundRequest(9000, charge),
    });
    await finance.must("POST", `/actions/${id}/approve`, { action_hash });
    acknowledged.approvals.push(id);
    await presentTwice({ agent, charge, token: (await agent.action(id)).token });
  },
  ...retried.kinds(finance),
];

/** Counted in calls, so that a slow machine tests as much as a fast one. */
async function afterCalls(count) {
  const [target, deadline] = [upstream.received.length + count, Date.now() + 60_000];
  while (upstream.received.length < target) {
    if (Date.now() > deadline) throw new Error("The calls have stopped.");
    await setTimeout(3);
  }
}

async function killSwitch() {
  await afterCalls(Math.random() * 40);
  acknowledged.kills.push(
    (await gateway.admin.must("POST", "/kills", { scope: `agent:${victim.id}`, reason: `Round ${serial}` }))
      .id,
  );
}

async function checkAndReleaseKills(mustBeOn) {
  const { refusal } = await refund(victim, 1, { charge: `ch_${serial++}` });
  if (mustBeOn && refusal !== "killed") problems.push("An acknowledged kill did not hold after the crash.");
  for (const { id, released_at } of (await gateway.admin.must("GET", "/kills")).items) {
    if (!released_at) await gateway.admin.must("POST", `/kills/${id}/release`, { reason: "Next round" });
  }
}

let [presentedAgain, cutOff] = [0, 0];
for (let round = 1; round <= rounds; round++) {
  const killsBefore = acknowledged.kills.length;
  let isUp = true;
  const loops = agents.map(async (agent, index) => {
    for (let turn = index; isUp; turn++) await kinds[turn % kinds.length](agent, `ch_${serial++}`);
  });
  const ended = Promise.allSettled([...loops, killSwitch()]);
  await afterCalls(40 + Math.random() * 80);
  isUp = false;
  await gateway.restart({ meanwhile: () => ended });
  cutOff += (await ended).filter(({ status }) => status === "rejected").length;
  await Promise.all([...grants.map(present), retried.retryAll()]);
  presentedAgain += grants.length;
  grants = [];
  await checkAndReleaseKills(acknowledged.kills.length > killsBefore);
  process.stderr.write(`\rRound ${round} of ${rounds}: ${upstream.received.length} calls upstream`);
}

await retried.awaitRuns();
// The calls that a crash left open are settled by an alarm, two minutes on.
await gateway.ledger();
await gateway.advanceClock(125_000);
for (const shard of [0, 1, 2, 3]) await gateway.runAlarm(`shard-${shard}`);
const { receipts } = await gateway.ledger();
const sent = receipts.filter(
  ({ operation, execution_status }) => operation === "pay.refund" && execution_status !== "not_executed",
);
const receipted = new Set(sent.map(({ request_digest }) => request_digest));

for (const [body, runs] of Map.groupBy(
  upstream.received.filter(({ url }) => url.startsWith("/v1/")),
  ({ text }) => text,
)) {
  if (runs.length > 1) problems.push(`${body} ran ${runs.length} times.`);
  if (!receipted.has(contractDigest({ ...refundRequest(0), body })))
    problems.push(`${body} ran without a receipt.`);
}
for (const id of acknowledged.approvals) {
  const { status } = await finance.action(id);
  if (status !== "approved" && status !== "executed")
    problems.push(`The acknowledged approval of ${id} is lost: it is ${status}.`);
}
problems.push(...retried.problems(receipts));
await gateway.stop();
upstream.close();

console.log();
console.table({
  crashes: rounds,
  "clients cut off": cutOff,
  "calls upstream": upstream.received.length,
  "grants presented again after a crash": presentedAgain,
  "approvals acknowledged": acknowledged.approvals.length,
  "kills acknowledged": acknowledged.kills.length,
  ...retried.counts,
  "entries verified": receipts.length,
  "settled as unknown": sent.filter(({ execution_status }) => execution_status === "unknown").length,
});
console.log(
  problems.join("\n") ||
    "No grant ran twice, every call has a receipt, every answer was true, nothing acknowledged was lost, and every ledger verifies.",
);
process.exitCode = problems.length > 0 ? 1 : 0;
