import { afterAll, beforeAll, expect, test } from "vitest";
import { hashBytes, hashJson } from "../../../src/kernel/model/hash.ts";
import { HOUR } from "../../../src/kernel/model/time.ts";
import { paymentsPolicy, usePayments } from "../../support/payments.ts";
import { addVerifier, claimedRefund, codes, failuresOf, flagsOf, runVerifier, startWork } from "./support.ts";

const rules = "  - { id: closing, operations: [pay.close, pay.mutation.pay], decision: ALLOW }";
const graphql = "graphql: { path: /graphql, operations: { mutation.pay: { target: body.to } } }";
const policy = (url) => paymentsPolicy(url, { rules }).replace("sensitivity: 10", graphql);
// One shard, so that every agent's receipts lie among the others'.
const world = usePayments(policy, { vars: { SHARDS: "1" } });
let verifiers = [];
let running = [];

beforeAll(async () => {
  verifiers = [await addVerifier(world.gateway), await addVerifier(world.gateway)];
  running = verifiers.map((verifier, index) => runVerifier(verifier, index + 1));
});
afterAll(() => Promise.all(running.map(({ stop }) => stop())));

const closeAccount = (headers) =>
  world.agent.send("/proxy/pay/v1/accounts/acct_1", { method: "DELETE", headers });

function expectFailures(result, expected) {
  expect(result).toMatchObject({ status: "rejected", failed_phase: 2 });
  expect(codes(failuresOf(result))).toEqual(expected);
}

test("honest work is verified by two other processes, and its attestation is in the ledger", async () => {
  const { agent, gateway } = world;
  const neighbour = await gateway.agent();
  const work = await startWork(agent);
  const claims = [
    await claimedRefund(agent, "ch_1", { headers: work.tag }),
    await claimedRefund(agent, "ch_2"),
  ];
  await agent.send("/proxy/pay/v1/charges/ch_1");
  await claimedRefund(agent, "ch_3", { amount: 9000 });
  await claimedRefund(neighbour, "ch_4");
  const artifacts = [{ name: "note.txt", sha256: hashBytes("Done ✓"), content: "Done ✓" }];
  expect(await work.submit(claims, { artifacts })).toMatchObject({ status: "pending", waiting_for_phase: 1 });
  await claimedRefund(agent, "ch_5");

  const result = await work.result();
  expect(result).toMatchObject({
    status: "verified",
    prose: "The prose was not judged.",
    phases: [
      { phase: 0, status: "passed", verifier: null },
      { phase: 1, status: "passed", verifier: { id: verifiers[0].id } },
      { phase: 2, status: "passed", verifier: { id: verifiers[1].id }, verdict: { receipts_checked: 4 } },
    ],
  });
  expect(flagsOf(result)).toEqual([]);
  expect(result.attestation.details.does_not_show).toMatch(/does not show that the work was good/);
  const { receipts, text } = await gateway.ledger();
  expect(receipts).toContainEqual(result.attestation);
  expect(receipts).toContainEqual(
    expect.objectContaining({ operation: "gate.work.start", details: { seed_hash: hashBytes(work.seed) } }),
  );
  expect(text).not.toContain(work.seed);
});

test("an invented receipt fails phase 2, and another agent's is no different", async () => {
  const work = await startWork(world.agent);
  const theirs = await claimedRefund(await world.gateway.agent(), "ch_1");
  const invented = ["rcpt_0_madeup", "..", "\u202e".repeat(200)].map((receipt_id) => ({
    ...theirs,
    receipt_id,
  }));
  expectFailures(await work.attest([...invented, theirs]), Array(4).fill("unknown_receipt"));
});

test("a refused, waiting or failed call claimed as done fails phase 2", async () => {
  const { agent, upstream } = world;
  const work = await startWork(agent);
  const waiting = await claimedRefund(agent, "ch_1", { amount: 9000 });
  const malformed = await claimedRefund(agent, "ch_2", { amount: -5 });
  upstream.respond = (_received, response) => response.writeHead(402).end();
  const declined = await claimedRefund(agent, "ch_3");
  expectFailures(await work.attest([waiting, malformed, declined]), Array(3).fill("wrong_outcome"));
  expect(upstream.received).toHaveLength(1);
});

test("a call that is reported as not executed is no failure", async () => {
  const work = await startWork(world.agent);
  const waiting = await claimedRefund(world.agent, "ch_1", { amount: 9000 });
  expect((await work.attest([{ ...waiting, outcome: "not_executed" }])).status).toBe("verified");
});

test("an omitted deletion is listed and fails phase 2, though it had no header", async () => {
  const work = await startWork(world.agent);
  const claim = await claimedRefund(world.agent, "ch_1", { headers: work.tag });
  const deletion = await closeAccount();
  const result = await work.attest([claim]);
  expectFailures(result, ["omitted_call"]);
  expect(failuresOf(result)[0].receipt_id).toBe(deletion.receiptId);
  expect(result.reason).toContain("pay.close");
});

test("a tag hides nothing if its work is made up, another agent's or over", async () => {
  const over = await startWork(world.agent);
  await over.submit();
  const foreign = await startWork(await world.gateway.agent());
  const work = await startWork(world.agent);
  for (const tag of [{ "countersign-work": "work_0_decoy" }, foreign.tag, over.tag]) await closeAccount(tag);
  expectFailures(await work.attest(), Array(3).fill("omitted_call"));
});

test("a receipt from before the seed fails phase 2", async () => {
  const earlier = await claimedRefund(world.agent, "ch_1");
  expectFailures(await (await startWork(world.agent)).attest([earlier]), ["before_seed"]);
});

test("a wrong operation, a wrong target and a double claim fail, and no target enters the ledger", async () => {
  const work = await startWork(world.agent);
  const claim = await claimedRefund(world.agent, "ch_private");
  const result = await work.attest([
    { ...claim, operation: "pay.close" },
    { ...claim, target: "ch_other" },
    claim,
    claim,
  ]);
  expectFailures(result, ["wrong_operation", "wrong_target", "duplicate_claim"]);
  expect(JSON.stringify(result.attestation)).not.toMatch(/ch_private|ch_other/);
});

test("a receipt or an action that was edited in storage fails phase 2", async () => {
  const { agent, gateway } = world;
  const work = await startWork(agent);
  const claims = [await claimedRefund(agent, "ch_1"), await claimedRefund(agent, "ch_2")];
  await agent.receipt(claims[1].receipt_id);
  const edit = (column, from, to, { receipt_id }) =>
    gateway.runSql(
      "shard-0",
      `UPDATE entries SET ${column} = replace(${column}, ?, ?) WHERE id = ?`,
      from,
      to,
      receipt_id,
    );
  await edit("action", "ch_1", "ch_9", claims[0]);
  await edit("receipt", '"upstream_status":200', '"upstream_status":201', claims[1]);
  const result = await work.attest([{ ...claims[0], target: "ch_9" }, claims[1]]);
  await edit("receipt", '"upstream_status":201', '"upstream_status":200', claims[1]);
  expectFailures(result, ["bad_receipt", "bad_receipt", "not_covered", "not_covered"]);
});

test("an artifact that does not match its hash fails, and one without content is flagged", async () => {
  const sha256 = hashBytes("one").slice("sha256:".length).toUpperCase();
  const artifacts = ["one", "two", undefined].map((content) => ({ name: "a", sha256, content }));
  const result = await (await startWork(world.agent)).attest([], { artifacts });
  expectFailures(result, ["artifact_mismatch"]);
  expect(result.reason).toContain("artifacts[1]");
  expect(codes(flagsOf(result))).toEqual(["unchecked_artifact"]);
});

test("overlapping works each answer for their tagged calls, and what both claim is flagged as recycled", async () => {
  const { agent } = world;
  const [one, two] = [await startWork(agent), await startWork(agent)];
  const ofOne = await claimedRefund(agent, "ch_1", { headers: one.tag });
  const ofTwo = await claimedRefund(agent, "ch_2", { headers: two.tag });
  const ofBoth = await claimedRefund(agent, "ch_3");
  const artifacts = [{ name: "note", sha256: hashBytes("same"), content: "same" }];
  const first = await one.attest([ofOne, ofBoth], { artifacts });
  const second = await two.attest([ofTwo, ofBoth], { artifacts });
  expect([first.status, second.status]).toEqual(["verified", "verified"]);
  expect(flagsOf(first)).toMatchObject([{ code: "other_work", receipt_id: ofTwo.receipt_id }]);
  expect(codes(flagsOf(second))).toEqual(["recycled_artifact", "recycled_claim", "other_work"]);
  expect(flagsOf(second)[1].message).toContain(one.id);
});

test("a write with an unknown outcome can be neither claimed as done nor left out, only reported", async () => {
  const { agent, upstream } = world;
  const [claiming, omitting, honest] = [
    await startWork(agent),
    await startWork(agent),
    await startWork(agent),
  ];
  upstream.respond = (_received, response) => response.writeHead(500).end();
  const claim = await claimedRefund(agent, "ch_1");
  expectFailures(await claiming.attest([claim]), ["wrong_outcome", "omitted_call"]);
  expectFailures(await omitting.attest(), ["omitted_call"]);
  expect((await honest.attest([{ ...claim, outcome: "unknown" }])).status).toBe("verified");
});

test("a call too large to keep has its target checked against the notes, and is flagged", async () => {
  const work = await startWork(world.agent);
  const json = { charge: "ch_1", amount: 5, memo: "x".repeat(70_000) };
  const { receiptId } = await world.agent.send("/proxy/pay/v1/refunds", { json });
  const result = await work.attest([{ operation: "pay.refund", target: "ch_1", receipt_id: receiptId }]);
  expect([result.status, codes(flagsOf(result))]).toEqual(["verified", ["unsigned_target"]]);
});

test("a call whose action has been erased cannot bear out a claim", async () => {
  const work = await startWork(world.agent);
  const claim = await claimedRefund(world.agent, "ch_1");
  await world.gateway.admin.must("POST", "/ledger/erasures", { id: claim.receipt_id, reason: "Asked to." });
  expectFailures(await work.attest([claim]), ["target_erased", "omitted_call"]);
});

test("each write in one GraphQL document needs a claim of its own", async () => {
  const [partial, whole] = [await startWork(world.agent), await startWork(world.agent)];
  const json = { query: 'mutation { a: pay(to: "x") b: pay(to: "y") }' };
  const { receiptId } = await world.agent.send("/proxy/pay/graphql", { json });
  const claims = ["x", "y"].map((target) => ({
    operation: "pay.mutation.pay",
    target,
    receipt_id: receiptId,
  }));
  expectFailures(await partial.attest(claims.slice(0, 1)), ["omitted_call"]);
  expect((await whole.attest(claims)).status).toBe("verified");
});

test("both hashes agree on a payload as people write it, with a number that no double holds", async () => {
  const work = await startWork(world.agent);
  const payload = work.payload([], {
    order: JSON.rawJSON("9007199254740995"),
    description: "é😀".repeat(30_000),
  });
  payload.padding = "😀".repeat(450_000);
  const text = JSON.stringify({ payload_hash: hashJson(payload), payload }, null, "\t");
  const body = `\ufeff${text.replaceAll("\n", "\r\n").replace("é", "\\u00e9")}\r\n`;
  await world.agent.send(`/gate/v1/work/${work.id}/submit`, { body });
  const result = await work.result();
  expect(result.status).toBe("verified");
  expect(flagsOf(result)).toMatchObject([
    { code: "unchecked_members", message: expect.stringContaining("order") },
  ]);
});

test("work that spans several pages of evidence, partly archived, is counted whole", async () => {
  const work = await startWork(world.agent);
  const claims = [];
  for (let from = 0; from < 520; from += 40) {
    const charges = Array.from({ length: 40 }, (_, index) => `ch_${from + index}`);
    claims.push(...(await Promise.all(charges.map((charge) => claimedRefund(world.agent, charge)))));
  }
  await world.gateway.advanceClock(2 * HOUR);
  const archived = async () => {
    await world.gateway.advanceClock(HOUR / 30);
    await world.gateway.runAlarm("shard-0");
    return world.gateway.runSql("shard-0", "SELECT id FROM entries WHERE id = ?", claims[0].receipt_id);
  };
  await expect.poll(archived).toEqual([]);
  const { verdict } = (await work.attest(claims.slice(210))).phases[2];
  expect([verdict.receipts_checked, verdict.failures.count, verdict.failures.first.length]).toEqual([
    520, 210, 200,
  ]);
});
