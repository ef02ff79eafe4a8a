import { expect, test } from "vitest";
import { refund } from "../../support/payments.ts";
import { dimensionsOf, useReviews } from "./world.ts";

const world = useReviews();
const sent = () => world.upstream.received.length;
const watched = (amount = 100) => refund(world.agent, amount, { charge: "ch_watched" });
const blockedBy = (reason) => ({ status: 409, json: { detail: expect.stringMatching(reason) } });

async function supported(more = {}) {
  const action = await world.propose("ch_reviewed", 100);
  const reviewers = [await world.verifier(), await world.verifier()];
  for (const reviewer of reviewers) await reviewer.say(action, "supports", more);
  return { action, reviewers };
}

test("an action cannot be approved until enough independent reviewers support it", async () => {
  const action = await world.propose("ch_reviewed", 100);
  const { prompt, ...vague } = dimensionsOf("vague");
  const dimensions = [dimensionsOf("a"), { ...dimensionsOf("twin"), provider: " Provider-A" }, vague];
  for (const one of dimensions) {
    expect((await (await world.verifier(one)).say(action, "supports")).status).toBe(200);
    expect(await world.finance.approve(action.id)).toMatchObject(blockedBy(/BLOCKED.*in support: 1\b/));
    expect((await world.reviewOf(action)).result).toBe("BLOCKED");
  }
  expect([(await world.execute(action)).status, sent()]).toEqual([428, 0]);

  await (await world.verifier()).say(action, "supports");
  expect((await world.reviewOf(action)).result).toBe("ELIGIBLE_FOR_HUMAN_DECISION");
  expect((await world.finance.approve(action.id)).json.status).toBe("approved");
  expect([(await world.execute(action)).status, sent()]).toEqual([200, 1]);
});

test("a reviewer's queue holds an action until it has spoken, and its word gets one receipt", async () => {
  const [action, ordinary] = [await world.propose("ch_reviewed", 100), await world.propose("ch_1")];
  const reviewer = await world.verifier();
  const queue = async () => (await reviewer.must("GET", "/reviews/queue")).items.map(({ id }) => id);
  expect(await queue()).toContain(action.id);
  expect(await queue()).not.toContain(ordinary.id);
  const item = reviewer.item(await reviewer.must("GET", `/actions/${action.id}/evidence`), "supports");
  const attach = () => reviewer.api("POST", `/actions/${action.id}/evidence`, item);
  const [first, again] = [await attach(), await attach()];
  expect(await world.finance.receipt(first.receiptId)).toMatchObject({
    operation: "gate.evidence.attach",
    requester: reviewer.id,
    details: { stance: "supports", evidence_hash: first.json.hash },
  });
  expect([again.status, again.receiptId]).toEqual([200, undefined]);
  expect(await queue()).not.toContain(action.id);
});

test("evidence is taken only from its own reviewer, signed, in date and about this action", async () => {
  const [action, other] = [await world.propose("ch_reviewed", 100), await world.propose("ch_reviewed", 9001)];
  const [reviewer, stranger] = [await world.verifier(), await world.verifier()];
  const item = (...words) => reviewer.item(action, ...words);
  const refusals = [
    [world.agent, item("supports"), "forbidden"],
    [stranger, item("supports"), "forbidden"],
    [reviewer, { ...item("refutes"), stance: "supports" }, "bad_request"],
    [reviewer, reviewer.item(other, "supports"), "digest_mismatch"],
    [reviewer, item("supports", { expires_at: world.later(-1000) }), "bad_request"],
    [reviewer, item("supports", { issued_at: world.later(60_000) }), "bad_request"],
    [reviewer, item("supports", { scope: { network_scope: [] } }), "bad_request"],
    [reviewer, item("refutes", { expires_at: world.later(60_000) }), "bad_request"],
  ];
  for (const [caller, body, refusal] of refusals)
    expect((await caller.api("POST", `/actions/${action.id}/evidence`, body)).refusal).toBe(refusal);
  expect((await world.packetOf(action)).evidence).toEqual([]);
});

test("a refutation is shown to the approver, and cancelling and asking again does not shed it", async () => {
  const first = await world.propose("ch_1");
  await (await world.verifier()).say(first, "refutes", { statement: "Refunded last week." });
  await world.agent.must("POST", `/actions/${first.id}/cancel`);
  const second = await world.propose("ch_1");
  expect(second.id).not.toBe(first.id);
  expect((await world.finance.action(second.id)).evidence).toMatchObject([
    { statement: "Refunded last week." },
  ]);
  expect((await world.reviewOf(second)).controls.evidence).toMatchObject({
    status: "PASS",
    state: "REFUTED_ONLY",
    refuting: [{ earlier_action: true }],
  });
  expect((await world.finance.approve(second.id)).json.status).toBe("approved");
});

test("a refutation after approval voids the grant, since no approver saw it", async () => {
  const action = await world.approvedRefund();
  await (await world.verifier()).say(action, "refutes");
  expect([(await world.execute(action)).refusal, sent()]).toEqual(["token_void", 0]);
});

test("a refutation clears the approvals given so far, so that every approver sees it", async () => {
  // Large as well as reviewed, so that two rules ask for a person each.
  const action = await world.propose("ch_reviewed", 9000);
  for (const reviewer of [await world.verifier(), await world.verifier()])
    await reviewer.say(action, "supports");
  expect((await world.finance.approve(action.id)).json.waiting_for).toHaveLength(1);
  await (await world.verifier()).say(action, "refutes");
  expect(await world.finance.action(action.id)).toMatchObject({ status: "pending", approvals: [] });
});

test("a reviewer that changes its mind no longer counts, and its older support cannot be sent again", async () => {
  const { action, reviewers } = await supported();
  const older = reviewers[0].item(action, "supports");
  await reviewers[0].say(action, "refutes");
  expect((await reviewers[0].api("POST", `/actions/${action.id}/evidence`, older)).refusal).toBe("conflict");
  expect(await world.finance.approve(action.id)).toMatchObject(blockedBy(/in support: 1/));
});

test("expired support stops an approved call without spending it, until it is renewed", async () => {
  const { action, reviewers } = await supported({ expires_at: world.later(60_000) });
  await world.finance.approve(action.id);
  await world.pass(61_000);
  expect((await world.reviewOf(action)).controls.evidence.reason).toMatch(/expired/);
  expect([(await world.execute(action)).refusal, sent()]).toEqual(["policy_blocked", 0]);
  for (const reviewer of reviewers) await reviewer.say(action, "supports");
  expect([(await world.execute(action)).status, sent()]).toEqual([200, 1]);
});

test("a deactivated reviewer's support is gone, even after approval", async () => {
  const { action, reviewers } = await supported();
  await world.finance.approve(action.id);
  await world.gateway.admin.must("DELETE", `/principals/${reviewers[0].id}`);
  expect([(await world.execute(action)).refusal, sent()]).toEqual(["policy_blocked", 0]);
});

test("a verifier that the agent operates can neither support its action nor monitor it", async () => {
  const own = await world.verifier({ ...dimensionsOf("own"), operator: world.agent.id });
  const replies = [await own.say(await world.propose("ch_reviewed", 100), "supports"), await own.beat()];
  expect(replies.map(({ refusal }) => refusal)).toEqual(["forbidden", "forbidden"]);
  expect([(await watched()).refusal, sent()]).toEqual(["monitor_stale", 0]);
});

test("a monitored call runs only while heartbeats are fresh, and again once they resume", async () => {
  const monitor = await world.verifier();
  expect((await watched()).refusal).toBe("monitor_stale");
  await monitor.beat();
  await world.gateway.takeAsked();
  expect((await watched()).status).toBe(200);
  expect(
    (await world.gateway.takeAsked()).filter((asked) => / (admit|.*[hH]eartbeat.*)$/.test(asked)),
  ).toHaveLength(1);
  await world.pass(31_000);
  expect([(await watched()).refusal, sent()]).toEqual(["monitor_stale", 1]);
  await monitor.beat();
  expect([(await watched()).status, sent()]).toEqual([200, 2]);
  await world.gateway.admin.must("DELETE", `/principals/${monitor.id}`);
  expect([(await watched()).refusal, sent()]).toEqual(["monitor_stale", 2]);
});

test("stale monitoring blocks an approval, and stops an approved call without spending it", async () => {
  const [action, monitor] = [await world.propose("ch_watched"), await world.verifier()];
  expect(await world.finance.approve(action.id)).toMatchObject(blockedBy(/heartbeats/));
  await monitor.beat();
  await world.finance.approve(action.id);
  await world.pass(31_000);
  expect((await world.reviewOf(action)).controls.monitoring.reason).toMatch(/have stopped/);
  for (const reply of [await world.execute(action), await watched(9000)])
    expect(reply.refusal).toBe("monitor_stale");
  await monitor.beat();
  expect((await world.reviewOf(action)).result).toBe("ELIGIBLE_WITH_CONTROLS");
  expect([(await world.execute(action)).status, sent()]).toEqual([200, 1]);
});

test.each([
  ["a skipped sequence number", { sequence: 2 }],
  ["a wrong link", { previous_hash: "sha256:00" }],
])("%s breaks the chain until a new one starts", async (_, fault) => {
  const monitor = await world.verifier();
  await monitor.beat();
  expect((await monitor.beat(fault)).refusal).toBe("conflict");
  expect((await monitor.beat()).refusal).toBe("conflict");
  expect([(await watched()).refusal, sent()]).toEqual(["monitor_stale", 0]);
  const restart = await monitor.beat({ sequence: 0, previous_hash: null });
  expect((await world.finance.receipt(restart.receiptId)).operation).toBe("gate.monitor.start");
  expect((await watched()).status).toBe(200);
});

test("no heartbeat counts that is the agent's own, forged, dated ahead, old or for another agent", async () => {
  const [monitor, other] = [await world.verifier(), await world.gateway.agent()];
  const post = (event, caller = monitor) => caller.api("POST", "/heartbeats", event);
  const old = monitor.event();
  await post(old);
  await world.pass(31_000);
  expect((await post(monitor.event(), world.agent)).refusal).toBe("forbidden");
  expect((await post({ ...old, at: world.later(0) })).refusal).toBe("bad_request");
  expect((await post(monitor.event({ at: world.later(20_000) }))).refusal).toBe("bad_request");
  expect((await post(monitor.event({ agent: "nobody" }))).refusal).toBe("not_found");
  expect((await post(old)).status).toBe(200);
  expect((await post(monitor.event({ agent: other.id }))).status).toBe(200);
  expect([(await watched()).refusal, sent()]).toEqual(["monitor_stale", 0]);
});
