import { beforeAll, expect, test } from "vitest";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { MINUTE } from "../../../src/kernel/model/time.ts";
import { countersign } from "../../support/cli.ts";
import { refund, usePayments } from "../../support/payments.ts";
import {
  addVerifier,
  authenticity,
  claimedRefund,
  integrity,
  runD1,
  runVerifier,
  startWork,
} from "./support.ts";

const world = usePayments(undefined, { vars: { SHARDS: "1" } });
let first = null;
let second = null;

beforeAll(async () => {
  [first, second] = [await addVerifier(world.gateway), await addVerifier(world.gateway)];
});

const runOnce = ({ keyFile }, phase) =>
  countersign(["verifier", "run", "--phase", String(phase), "--key-file", keyFile, "--once"]);
const take = async (verifier, phase) => (await verifier.must("POST", "/work/tasks", { phase })).task;
const editStored = ({ id }) =>
  runD1(
    world.gateway,
    "UPDATE work_payloads SET text = replace(text, 'Refunded', 'Repaid') WHERE work_id = ?",
    id,
  );

async function submitted(claims) {
  const work = await startWork(world.agent);
  return { ...work, ...(await work.submit(claims)) };
}

test("bytes changed or lost in storage fail phase 1, and bytes changed after it fail phase 2", async () => {
  const [edited, lost, editedLater] = [await submitted(), await submitted(), await submitted()];
  await editStored(edited);
  await runD1(world.gateway, "DELETE FROM work_payloads WHERE work_id = ?", lost.id);
  expect((await runOnce(first, 1)).code).toBe(0);
  await editStored(editedLater);
  expect((await runOnce(second, 2)).code).toBe(0);
  expect(await Promise.all([edited.read(), lost.read(), editedLater.read()])).toMatchObject([
    { status: "rejected", failed_phase: 1, reason: expect.stringContaining("not the one submitted") },
    { status: "rejected", failed_phase: 1, reason: expect.stringContaining("could not read") },
    { status: "rejected", failed_phase: 2, reason: expect.stringContaining("not the one submitted") },
  ]);
});

test("phase 1 gets the bytes as they were written, and neither the hash, a verdict nor a receipt", async () => {
  const work = await startWork(world.agent);
  const source = `{ "description":"a \\u007d", "claims" : [ ],\n"continuity_seed":"${work.seed}", "x": {"payload": {}} }`;
  const payload_hash = hashJson(JSON.parse(source));
  const body = `{"a": [{"payload": {}}], "payload": ${source}, "b": {}, "payload_hash": "${payload_hash}"}`;
  await world.agent.send(`/gate/v1/work/${work.id}/submit`, { body });

  expect(await take(first, 1)).toEqual({ work_id: work.id, phase: 1 });
  expect((await first.api("GET", `/work/${work.id}/payload`)).text).toBe(source);
  expect((await first.api("GET", `/work/${work.id}`)).refusal).toBe("forbidden");
  expect((await first.api("GET", `/work/${work.id}/evidence`)).refusal).toBe("conflict");
  expect((await first.give(work.id, integrity({ payload_hash }))).json).toEqual({
    work_id: work.id,
    phase: 1,
  });
  await second.give(work.id, authenticity({ payload_hash }));
});

test("the submitter cannot verify its own work, by itself or through a verifier that it operates", async () => {
  const work = await submitted();
  const own = await addVerifier(world.gateway, { operator: world.agent.id });
  const verdict = own.sign(work.id, integrity(work));
  expect((await world.agent.api("POST", `/work/${work.id}/verdicts`, verdict)).refusal).toBe("forbidden");
  expect((await own.give(work.id, integrity(work))).json.detail).toMatch(/nothing of its own/);
  expect(await take(own, 1)).toBeNull();
  expect((await work.read()).phases).toHaveLength(1);
  await first.give(work.id, { phase: 1, computed_hash: null });
});

test("phase 2 is refused to phase 1's verifier and to one correlated with it, and the work stays pending", async () => {
  const work = await submitted();
  const twin = await addVerifier(world.gateway, { provider: first.id.toUpperCase() });
  await first.give(work.id, integrity(work));
  expect((await first.give(work.id, authenticity(work))).json.detail).toMatch(/both phase 1 and phase 2/);
  expect((await twin.give(work.id, authenticity(work))).json.detail).toMatch(/not independent.*provider/);
  for (const barred of [first, twin]) {
    expect(await take(barred, 2)).toBeNull();
    expect((await barred.api("GET", `/work/${work.id}/evidence`)).refusal).toBe("forbidden");
  }
  expect(await work.read()).toMatchObject({ status: "pending", waiting_for_phase: 2 });
  await second.give(work.id, authenticity(work));
  expect((await work.read()).status).toBe("verified");
});

test("a verifier that leaves a dimension undeclared is told so, and ends", async () => {
  const run = await runOnce(await addVerifier(world.gateway, { tools: undefined }), 1);
  expect([run.code, run.stderr]).toEqual([1, expect.stringContaining("does not declare: tools")]);
});

test("a verdict counts only with its verifier's signature, for its work, in its turn, and once", async () => {
  const work = await submitted();
  const post = async (verdict) => (await first.api("POST", `/work/${work.id}/verdicts`, verdict)).refusal;
  const verdict = first.sign(work.id, integrity(work));
  expect(await post({ ...second.sign(work.id, integrity(work)), verifier: first.id })).toBe("forbidden");
  expect(await post({ ...verdict, computed_hash: null })).toBe("forbidden");
  expect(await post(first.sign("work_0_other", integrity(work)))).toBe("bad_request");
  expect(await post(first.sign(work.id, authenticity(work)))).toBe("conflict");
  expect([await post(verdict), await post(verdict)]).toEqual([undefined, undefined]);
  expect(await post(first.sign(work.id, { phase: 1, computed_hash: null }))).toBe("conflict");

  const failures = { count: 1, first: [{ code: "omitted_call", message: "Left out." }] };
  const prose = { judged_by: "model", reviewer: "m", fits: true, original: true, comment: "All is well." };
  await second.give(work.id, authenticity(work, { failures, prose }));
  expect(await work.read()).toMatchObject({ status: "rejected", reason: "Left out." });
});

test("phase 2 is shown no receipt of another agent, and nothing once the work has ended", async () => {
  const work = await startWork(world.agent);
  const theirs = await claimedRefund(await world.gateway.agent(), "ch_theirs", { headers: work.tag });
  const own = await claimedRefund(world.agent, "ch_own");
  const pending = await work.submit([own, theirs]);
  await first.give(work.id, integrity(pending));
  await world.agent.receipt(own.receipt_id);
  const { items } = await second.must("GET", `/work/${work.id}/evidence?cursor=0`);
  expect(items.map(({ receipt }) => receipt.id)).toEqual([own.receipt_id]);
  expect((await second.api("GET", `/work/${work.id}/receipts/${theirs.receipt_id}`)).refusal).toBe(
    "not_found",
  );
  await second.give(work.id, authenticity(pending));
  for (const path of ["evidence", "payload"])
    expect((await second.api("GET", `/work/${work.id}/${path}`)).refusal).toBe("conflict");
});

/** Starts a refund that the upstream holds, and gives what lets it finish. */
async function heldRefund(charge) {
  const { promise: arrived, resolve } = Promise.withResolvers();
  world.upstream.respond = (_received, response) => resolve(response);
  const reply = refund(world.agent, 100, { charge });
  const response = await arrived;
  return async () => {
    response.end("{}");
    const { id } = await world.agent.receipt((await reply).receiptId);
    return id;
  };
}

test("a call in flight at the start is not covered, and one in flight at submission is waited for", async () => {
  const finishEarlier = await heldRefund("ch_1");
  const work = await startWork(world.agent);
  await finishEarlier();
  const finishLater = await heldRefund("ch_2");
  const pending = await work.submit();
  await first.give(work.id, integrity(pending));
  expect(await take(second, 2)).toBeNull();
  expect((await second.give(work.id, authenticity(pending))).json.detail).toMatch(/still in flight/);
  const receipt_id = await finishLater();
  await runOnce(second, 2);
  expect((await work.read()).phases[2].verdict.failures.first).toMatchObject([
    { code: "omitted_call", receipt_id },
  ]);
});

test("an outcome that comes late replaces the unknown one, under the id that the agent was told", async () => {
  const { agent, gateway } = world;
  const work = await startWork(agent);
  const finish = await heldRefund("ch_1");
  await gateway.advanceClock(3 * MINUTE);
  await gateway.runAlarm("shard-0");
  const receipt_id = await finish();
  await expect.poll(async () => (await agent.api("GET", `/receipts/${receipt_id}_late`)).status).toBe(200);
  await first.give(
    work.id,
    integrity(await work.submit([{ operation: "pay.refund", target: "ch_1", receipt_id }])),
  );
  await runOnce(second, 2);
  expect((await agent.receipt(receipt_id)).execution_status).toBe("unknown");
  expect(await work.read()).toMatchObject({
    status: "verified",
    phases: [{}, {}, { verdict: { receipts_checked: 2 } }],
  });
});

test("a verifier killed mid-task loses nothing, even if the gateway is killed too", async () => {
  const { gateway, upstream } = world;
  const work = await submitted();
  await first.give(work.id, integrity(work));
  upstream.respond = () => {};
  const dying = runVerifier(second, 2, ["--reviewer-model", "slow", "--reviewer-url", upstream.url]);
  await expect.poll(() => upstream.received.length).toBe(1);
  await dying.stop();
  await gateway.restart({ port: Number(new URL(gateway.url).port) });
  await gateway.advanceClock(3 * MINUTE);

  expect(await take(second, 2)).toMatchObject({ work_id: work.id });
  const other = await addVerifier(gateway);
  expect(await take(other, 2)).toBeNull();
  await gateway.advanceClock(MINUTE);
  await runOnce(other, 2);
  expect(await work.read()).toMatchObject({
    status: "verified",
    phases: [{}, {}, { verifier: { id: other.id } }],
  });
});
