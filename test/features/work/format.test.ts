import { expect, test } from "vitest";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { DAY } from "../../../src/kernel/model/time.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { addVerifier, authenticity, integrity, runD1, shardOf, startWork } from "./support.ts";

const rules = `  - id: recent-failure
    operations: [pay.refund]
    when: now - agent.record.last_failed_at < duration("24h") || agent.record.failures_by_phase.integrity > 1
    decision: REQUIRE_APPROVAL`;
const world = usePayments((url) => paymentsPolicy(url, { rules }));
const recordOf = (agent) => agent.must("GET", `/principals/${agent.id}/record`);
const storedParts = (work) =>
  runD1(world.gateway, "SELECT text FROM work_payloads WHERE work_id = ?", work.id);

function expectRejected(result, reason) {
  expect(result).toMatchObject({
    status: "rejected",
    failed_phase: 0,
    reason: expect.stringMatching(reason),
  });
  expect(result.phases).toMatchObject([{ phase: 0, status: "failed" }]);
}

test("a payload with no seed fails phase 0, which ends the work with an attestation", async () => {
  const work = await startWork(world.agent);
  expectRejected(await work.submit([], { continuity_seed: undefined }), /continuity_seed: is missing/);
  expect((await work.read()).attestation.details).toMatchObject({
    status: "rejected",
    agent: world.agent.id,
  });
  expect(await storedParts(work)).toEqual([]);
  expectRejected(await work.submit(), /used already/);
});

test.each([
  ["no payload", () => ({ payload_hash: hashJson({}) }), /payload is missing/],
  ["no hash", (payload) => ({ payload }), /payload_hash is missing/],
  ["another payload's hash", (payload) => ({ payload, payload_hash: hashJson({}) }), /does not match/],
  [
    "a claim with no receipt",
    (payload) => ({ payload: { ...payload, claims: [{ operation: "a" }] } }),
    /claims.0.receipt_id/,
  ],
])("a submission with %s fails phase 0", async (_what, bodyOf, reason) => {
  const work = await startWork(world.agent);
  expectRejected(await world.agent.must("POST", `/work/${work.id}/submit`, bodyOf(work.payload())), reason);
});

test("a reused seed fails phase 0, in a new work or in its own, and the first submission stands", async () => {
  const [first, second] = [await startWork(world.agent), await startWork(world.agent)];
  await first.submit();
  expectRejected(await second.submit([], { continuity_seed: first.seed }), /used already/);
  expectRejected(await first.submit([], { description: "Changed." }), /used already.*stands, and is pending/);
  expect(await first.read()).toMatchObject({ status: "pending", payload_hash: hashJson(first.payload()) });
});

test("a retry with the same Idempotency-Key is the same submission", async () => {
  const work = await startWork(world.agent);
  const send = () => work.send(work.payload(), { "idempotency-key": "k1" });
  expect([(await send()).status, (await send()).status]).toEqual(["pending", "pending"]);
  expect((await recordOf(world.agent)).submissions).toBe(1);
});

test("of five submissions at once, one is taken, and only its bytes are kept", async () => {
  const work = await startWork(world.agent);
  const results = await Promise.all([..."abcde"].map((description) => work.submit([], { description })));
  const taken = results.filter(({ status }) => status === "pending");
  const kept = (await storedParts(work)).map(({ text }) => hashJson(JSON.parse(text)));
  expect(taken).toHaveLength(1);
  expect(kept).toEqual([taken[0].payload_hash]);
});

test("another agent's seed fails phase 0, and does that agent no harm", async () => {
  const other = await world.gateway.agent();
  const [theirs, own] = [await startWork(other), await startWork(world.agent)];
  expectRejected(await own.submit([], { continuity_seed: theirs.seed }), /not issued to this agent/);
  for (const [method, path] of [
    ["POST", `/work/${theirs.id}/submit`],
    ["GET", `/work/${theirs.id}`],
    ["GET", `/principals/${other.id}/record`],
  ])
    expect((await world.agent.api(method, path)).refusal).toBe("not_found");
  expect((await world.agent.must("GET", `/work?agent=${other.id}`)).items).toMatchObject([{ id: own.id }]);
  expect((await theirs.submit()).status).toBe("pending");
});

test("a body that is not JSON, or is too large, is refused and leaves the seed unspent", async () => {
  const work = await startWork(world.agent);
  const send = (options) => world.agent.send(`/gate/v1/work/${work.id}/submit`, options);
  expect((await send({ body: '{"payload":' })).refusal).toBe("bad_request");
  expect((await send({ body: '{"payload":{"a":1,"a":2}}' })).refusal).toBe("ambiguous_request");
  expect((await send({ body: "{", headers: { "content-length": 9_000_000 } })).refusal).toBe("too_large");
  expect((await work.submit()).status).toBe("pending");
});

test("a deactivated agent cannot submit", async () => {
  const work = await startWork(world.agent);
  await world.gateway.admin.must("DELETE", `/principals/${world.agent.id}`);
  await expect(work.submit()).rejects.toThrow(/inactive_caller/);
});

test("an agent with no work passes a rule on its record, and needs approval as soon as it has failed", async () => {
  const { agent, gateway, upstream } = world;
  expect((await refund(agent, 100)).status).toBe(200);
  await (await startWork(agent)).submit([], { continuity_seed: "wrong" });
  const held = await refund(agent, 100);
  expect([held.refusal, upstream.received.length]).toEqual(["approval_pending", 1]);
  const query = "SELECT notes FROM entries WHERE id = ?";
  const [{ notes }] = await gateway.runSql(await shardOf(gateway, agent), query, held.receiptId);
  expect(JSON.parse(notes).agent.record).toEqual(await recordOf(agent));
});

test("a failure reaches the rules although Control could not be told at first", async () => {
  const { agent, gateway } = world;
  const work = await startWork(agent);
  await gateway.setFaults({ object: "control", operation: "publishWorkRecords", when: "before" });
  expectRejected(await work.submit([], { continuity_seed: "wrong" }), /not issued/);
  await gateway.setFaults();
  await gateway.runAlarm(await shardOf(gateway, agent));
  expect((await refund(agent, 100)).refusal).toBe("approval_pending");
});

test("a rule that misspells a member of the record does not load", async () => {
  const misspelt = paymentsPolicy(world.upstream.url, {
    rules: rules.replace("last_failed_at", "last_faild_at"),
  });
  await expect(world.gateway.setPolicy(misspelt)).rejects.toThrow(/agent.record has no .*last_failed_at/);
});

test("the record counts passes, failures by phase and distinct verifiers", async () => {
  const { agent, gateway } = world;
  const [a, b, c] = [await addVerifier(gateway), await addVerifier(gateway), await addVerifier(gateway)];
  const submitted = async (more) => (await startWork(agent)).submit([], more);
  const [good, altered, untrue] = [await submitted(), await submitted(), await submitted()];
  await submitted();
  await submitted({ claims: null });
  await a.give(good.id, integrity(good));
  await b.give(good.id, authenticity(good));
  await a.give(altered.id, integrity(good));
  await c.give(untrue.id, integrity(untrue));
  await b.give(
    untrue.id,
    authenticity(untrue, { failures: { count: 1, first: [{ code: "x", message: "No." }] } }),
  );
  expect(await recordOf(agent)).toMatchObject({
    submissions: 5,
    pending: 1,
    passes: 1,
    failures: 3,
    failures_by_phase: { format: 1, integrity: 1, authenticity: 1 },
    distinct_verifiers: 3,
  });
  const first = await world.finance.must("GET", `/work?agent=${agent.id}&status=rejected&limit=2`);
  const rest = await world.finance.must(
    "GET",
    `/work?agent=${agent.id}&status=rejected&cursor=${first.next}`,
  );
  expect([...first.items, ...rest.items].map(({ failed_phase }) => failed_phase)).toEqual([0, 2, 1]);
});

test("an agent has at most 100 unfinished works", async () => {
  const replies = await Promise.all(Array.from({ length: 101 }, () => world.agent.api("POST", "/work")));
  expect(replies.flatMap(({ refusal }) => refusal ?? [])).toEqual(["rate_limited"]);
});

// Last, since the clock cannot be put back.
test("unsubmitted work fails after 3 days, unverified work stays pending, and finished work is forgotten after 90", async () => {
  const { agent, gateway } = world;
  const [abandoned, unverified, finished] = [
    await startWork(agent),
    await startWork(agent),
    await startWork(agent),
  ];
  await unverified.submit();
  await (await addVerifier(gateway)).give(
    finished.id,
    integrity({ ...(await finished.submit()), payload_hash: null }),
  );
  const shard = await shardOf(gateway, agent);

  await gateway.advanceClock(4 * DAY);
  await gateway.runAlarm(shard);
  expect(await recordOf(agent)).toMatchObject({ abandoned: 1, failures: 2, pending: 1 });
  expectRejected(await abandoned.submit(), /abandoned/);
  await (await startWork(agent)).submit();
  expect(Math.floor((await recordOf(agent)).span_seconds / 86_400)).toBe(4);

  expect(await storedParts(finished)).toHaveLength(1);
  await gateway.advanceClock(87 * DAY);
  await gateway.runAlarm(shard);
  expect((await agent.api("GET", `/work/${finished.id}`)).refusal).toBe("not_found");
  expect(await storedParts(finished)).toEqual([]);
  expect((await unverified.read()).status).toBe("pending");
});
