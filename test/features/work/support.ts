import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "../../../src/app/cli/client.ts";
import { loadVerifier, registerVerifier } from "../../../src/app/cli/verifier-file.ts";
import { signVerdict } from "../../../src/features/work/model/verdict.ts";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { callerOf } from "../../support/caller.ts";
import { BUNDLED_CLI } from "../../support/cli.ts";
import { refund } from "../../support/payments-policy.ts";

let serial = 0;

/** A verifier that shares nothing with any other, but for the `dimensions` given. */
export async function addVerifier(gateway, dimensions = {}) {
  const id = `checker-${++serial}`;
  const keyFile = join(gateway.dir, `${id}.json`);
  const own = { model: id, provider: id, prompt: id, retrieval_sources: "none", tools: id, operator: id };
  const admin = new Client(gateway.url, gateway.admin.key);
  await registerVerifier(admin, { id, roles: [], dimensions: { ...own, ...dimensions } }, keyFile);
  const { signer } = loadVerifier(keyFile);
  const caller = callerOf(gateway, JSON.parse(readFileSync(keyFile, "utf8")));
  const sign = (work_id, result) =>
    signVerdict({ work_id, verifier: id, signed_at: new Date().toISOString(), ...result }, signer);
  const give = (workId, result) => caller.api("POST", `/work/${workId}/verdicts`, sign(workId, result));
  return { ...caller, keyFile, sign, give };
}

/** `countersign verifier run`, in a process of its own. */
export function runVerifier({ keyFile }, phase, flags = [], env = {}) {
  const args = [BUNDLED_CLI, "verifier", "run", "--phase", String(phase), "--key-file", keyFile, ...flags];
  const child = spawn(process.execPath, args, { env: { ...process.env, COUNTERSIGN_URL: "", ...env } });
  const ended = once(child, "exit");
  const running = { errors: "", stop: () => Promise.all([ended, child.kill("SIGKILL")]) };
  child.stdout.resume();
  child.stderr.on("data", (text) => {
    running.errors += text;
  });
  return running;
}

const NO_FINDINGS = { count: 0, first: [] };
export const integrity = ({ payload_hash }) => ({ phase: 1, computed_hash: payload_hash });
export const authenticity = ({ payload_hash }, more = {}) => ({
  phase: 2,
  computed_hash: payload_hash,
  receipts_checked: 0,
  failures: NO_FINDINGS,
  flags: NO_FINDINGS,
  prose: null,
  ...more,
});

/** A started work, as its agent uses it. */
export async function startWork(agent) {
  const { id, continuity_seed } = await agent.must("POST", "/work");
  const work = {
    id,
    seed: continuity_seed,
    tag: { "countersign-work": id },
    payload: (claims = [], more = {}) => ({
      continuity_seed,
      description: "Refunded orders.",
      claims,
      ...more,
    }),
    send: (payload, headers) =>
      agent.must("POST", `/work/${id}/submit`, { payload, payload_hash: hashJson(payload) }, headers),
    submit: (claims, more) => work.send(work.payload(claims, more)),
    read: () => agent.must("GET", `/work/${id}`),
    result: () => agent.must("GET", `/work/${id}`, undefined, { prefer: "wait=45" }),
    attest: (claims, more) => work.submit(claims, more).then(work.result),
  };
  return work;
}

/** Asks for a refund, and gives the claim that it was made. */
export async function claimedRefund(agent, charge, { amount = 100, headers } = {}) {
  const { receiptId } = await refund(agent, amount, { charge, headers });
  return { operation: "pay.refund", target: charge, receipt_id: receiptId };
}

export const failuresOf = (work) => work.phases[2].verdict.failures.first;
export const flagsOf = (work) => work.phases[2].verdict.flags.first;
export const codes = (findings) => findings.map(({ code }) => code);

export async function shardOf(gateway, agent) {
  const { items } = await gateway.admin.must("GET", "/principals?limit=1000");
  return `shard-${items.find(({ id }) => id === agent.id).shard}`;
}

export async function runD1(gateway, query, ...values) {
  const database = await gateway.runtime.miniflare.getD1Database("DB");
  return (
    await database
      .prepare(query)
      .bind(...values)
      .all()
  ).results;
}
