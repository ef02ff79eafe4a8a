// node test/releases/write-state.ts: writes this version's state into states/ and its client into clients/, for later releases.
// Its keys are made here and guard nothing.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, globSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import manifest from "../../package.json" with { type: "json" };
import { HOUR, MINUTE } from "../../src/kernel/model/time.ts";
import { addVerifier, authenticity, claimedRefund, integrity, startWork } from "../features/work/support.ts";
import { callerOf } from "../support/caller.ts";
import { temporaryDir } from "../support/gateway.ts";
import { createIssuer } from "../support/issuer.ts";
import { signIn } from "../support/passkey.ts";
import { paymentsPolicy, refund, refundRequest } from "../support/payments-policy.ts";
import { writeClient } from "./client-bundle.ts";
import { readWithoutPort, STATES, startAt } from "./world.ts";

const archive = join(STATES, `${manifest.version}.tar.gz`);
if (existsSync(archive)) throw new Error(`${archive} exists. What a release wrote is never written again.`);

const issuer = await createIssuer();
const policy = paymentsPolicy("https://pay.example", {
  rules: `  - { id: signed-files, operations: [pay.files], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: seen, operations: [pay.close], when: "path.id == session.account && path.id in memory.seen", decision: ALLOW }`,
  more: `issuers: [${issuer.entry}]
sessions: { roles: [support] }
budgets:
  - { id: daily, operations: [pay.refund], roles: [capped], amount: 100, per: 24h }
  - { id: pool, operations: [pay.refund], roles: [pooled], amount: 100, per: 24h, shared: true }`,
})
  .replace("type: read,", 'type: read, remember: { seen: "[path.id]" },')
  .replace("sensitivity: 10", "adapter: service\n    binding: UPSTREAM_SERVICE")
  .replace("max_executions: 3", "standing: { calls: 5, amount: 50000, for: 8h }");

const dir = temporaryDir();
const { gateway, later, now } = await startAt(Date.UTC(2090, 0), dir);
const { admin } = gateway;
const ran = async (call) => assert.equal((await call).status, 200);

await gateway.setPolicy(`${policy}# The first version.`);
await gateway.setPolicy(policy);
const callers = {
  finance: await gateway.person(["finance"]),
  agent: await gateway.agent(),
  capped: await gateway.agent(["support", "capped"]),
  pooled: await gateway.agent(["support", "pooled"]),
  alsoPooled: await gateway.agent(["support", "pooled"]),
  killed: await gateway.agent(),
  deactivated: await gateway.agent(),
};
const { finance, agent, capped, killed, deactivated } = callers;

const archived = (await refund(agent, 1, { charge: "ch_archived" })).receiptId;
for (let count = 0; count < 260; count++) await ran(refund(agent, 1));
await later(MINUTE);
await later(2 * HOUR);
await later(MINUTE);
assert.equal((await admin.must("GET", "/ledger/status")).shards[0].archived, 256);

async function propose(request, ruling, more) {
  const { id, action_hash } = await agent.must("POST", "/actions", { request });
  if (ruling) await finance.must("POST", `/actions/${id}/${ruling}`, { action_hash, ...more });
  return id;
}

const heldBody = "held in R2 ".repeat(15_000);
const file = { upstream: "pay", method: "PUT", path: "/files/a", headers: { "content-type": "text/plain" } };
const actions = {
  pending: await propose(refundRequest(9001)),
  approved: await propose(refundRequest(9002), "approve", { comment: "Agreed ✓" }),
  denied: await propose(refundRequest(9003), "deny"),
  executed: await propose(refundRequest(9004), "approve"),
  large: await propose({ ...file, body: heldBody }, "approve"),
  standing: await propose(refundRequest(9005, "ch_standing"), "approve", {
    standing: { calls: 2, for: "1h" },
  }),
};
const iat = Math.floor(now() / 1000);
const tokens = {
  unspent: (await agent.action(actions.approved)).token,
  spent: (await agent.action(actions.executed)).token,
  outsideUnspent: await issuer.sign(agent.id, refundRequest(9006), { iat }),
  outsideSpent: await issuer.sign(agent.id, refundRequest(9006), { iat }),
};
await ran(refund(agent, 9004, { headers: { "countersign-token": tokens.spent, "idempotency-key": "once" } }));
await ran(refund(agent, 9006, { headers: { "countersign-token": tokens.outsideSpent } }));
await ran(refund(agent, 6000, { charge: "ch_standing" }));
await ran(refund(capped, 60));
await ran(refund(callers.pooled, 60));
await ran(refund(agent, 7, { headers: { "idempotency-key": "kept" } }));
const runsItself = await refund(agent, 9007, { headers: { "countersign-run": "on-approval" } });
actions.runsItself = runsItself.json.error.action_id;
const session = await agent.must("POST", "/sessions", { context: { account: "a_1" } });
callers.inSession = callerOf(gateway, { id: agent.id, key: session.key });
await ran(callers.inSession.send("/proxy/pay/v1/charges/a_1"));

const verifiers = [await addVerifier(gateway), await addVerifier(gateway)];
const work = await startWork(agent);
const submitted = await work.submit([await claimedRefund(agent, "ch_work")]);
for (const [index, verdictOn] of [integrity, authenticity].entries()) {
  await verifiers[index].must("POST", "/work/tasks", { phase: index + 1 });
  const signed_at = new Date(now()).toISOString();
  await ran(verifiers[index].give(work.id, { ...verdictOn(submitted), signed_at }));
}
assert.equal((await work.read()).status, "verified");

const intake = await agent.must("POST", "/intake", { goal: "refund, amount 40" });
const { cookie } = await signIn(gateway, finance);
await admin.must("POST", "/kills", { scope: `agent:${killed.id}`, reason: "Still engaged" });
await admin.must("DELETE", `/principals/${deactivated.id}`);
await later(MINUTE);

const paths = [
  "/principals",
  `/principals/${finance.id}/passkeys`,
  `/principals/${agent.id}/record`,
  "/policy/versions",
  "/policy/versions/1",
  "/kills",
  "/grants",
  "/receipts?limit=20",
  `/receipts/${archived}`,
  `/work/${work.id}`,
  ...Object.values(actions).map((id) => `/actions/${id}`),
];
const reads = {};
for (const path of paths) reads[path] = await readWithoutPort(admin, path);
const { text } = await gateway.ledger();
const notes = { callers, actions, tokens, heldBody, intake, cookie, reads, archived };
writeFileSync(join(dir, "export.jsonl"), text);
writeFileSync(join(dir, "notes.json"), JSON.stringify({ ...notes, jwks: await gateway.jwks(), time: now() }));

const { workerd } = gateway.runtime;
await Promise.all([once(workerd, "exit"), workerd.kill("SIGKILL")]);
// Closing a database folds its log into it, which halves the archive.
for (const database of globSync(join(dir, "state/**/*.sqlite"))) {
  using opened = new DatabaseSync(database);
  opened.exec("PRAGMA wal_checkpoint");
}
const kept = ["state", "secrets.json", "notes.json", "export.jsonl"];
execFileSync("tar", ["-czf", archive, "--owner=0", "--group=0", "-C", dir, ...kept]);
await gateway.stop();
await writeClient(manifest.version, join(import.meta.dirname, "../../src/client"));
console.log(`Wrote ${archive}.`);
