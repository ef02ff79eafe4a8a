import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_PACKET_BYTES } from "../../../src/features/review/model/parse.ts";
import { review } from "../../../src/features/review/model/review.ts";
import { sealPacket } from "../../../src/features/review/model/seal.ts";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { parseOwnJson } from "../../../src/kernel/model/json/parse.ts";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";
import { PAY_SECRET, refund, refundRequest } from "../../support/payments.ts";
import { edited, reviewedPolicy, useReviews } from "./world.ts";

const issuer = createSigner(generateSigningKey());
const more = `# a private remark
budgets:
  - { id: split, operations: [pay.refund], roles: [thrifty], amount: 150, per: 24h, on_exceed: REQUIRE_APPROVAL }
issuers:
  - { iss: elsewhere, operations: [pay.refund], jwks: { keys: [${JSON.stringify(issuer.publicJwk)}] } }`;
const timed = `  - { id: early, operations: [pay.close], when: 'now < timestamp("2200-01-01T00:00:00Z")', decision: ALLOW }
  - { id: failed-work, operations: [pay.close], when: agent.record.failures > 0, decision: REQUIRE_APPROVAL }`;
const policy = (url, rules = "") => reviewedPolicy(url, { more, rules: `${timed}\n${rules}` });
const world = useReviews(policy);
const post = (body, caller = world.finance) =>
  caller.send("/gate/v1/reviews", { body, headers: { "content-type": "application/json" } });

async function withRule(rule, work) {
  await world.gateway.setPolicy(policy(world.upstream.url, rule));
  await work().finally(() => world.gateway.setPolicy(policy(world.upstream.url)));
}

test("the API gives the same review as the pure function, and only to people", async () => {
  const { packet, action } = await world.fullRun();
  expect((await post(JSON.stringify(packet))).json).toEqual(review(packet, await world.keys()));
  expect((await post(JSON.stringify(packet), world.agent)).refusal).toBe("forbidden");
  expect((await world.agent.api("GET", `/actions/${action.id}/packet`)).refusal).toBe("forbidden");
  expect((await world.finance.api("GET", "/actions/act_0_none/packet")).status).toBe(404);
});

test("a packet shows the operation's rules, and no other rule, credential, comment or token", async () => {
  const action = await world.approvedRefund();
  const packet = await world.packetOf(action);
  expect(packet.policy.rules.map(({ id }) => id)).toEqual([
    "refunds",
    "large-refunds",
    "no-interns",
    "reviewed",
    "watched",
  ]);
  for (const secret of [PAY_SECRET, "UPSTREAM_PAY", "private remark", action.token])
    expect(JSON.stringify(packet)).not.toContain(secret);
});

test("neither a review nor the packet's signature is taken as a grant", async () => {
  const packet = await world.packetOf(await world.propose("ch_1"));
  for (const token of [
    packet.signature.signature,
    btoa((await post(JSON.stringify(packet))).text).slice(0, 4000),
  ])
    expect((await refund(world.agent, 9000, { headers: { "countersign-token": token } })).refusal).toBe(
      "token_invalid",
    );
  expect(world.upstream.received).toEqual([]);
});

test("assessments recompute with a budget's escalation, a count, exact numbers, a form, a clock and no operation", async () => {
  const thrifty = await world.gateway.agent(["support", "thrifty"]);
  await refund(thrifty, 100);
  const propose = (request, rest, agent = world.agent) =>
    agent.must("POST", "/actions", { request, ...rest });
  const form = { "content-type": "application/x-www-form-urlencoded" };
  const actions = [
    await propose(refundRequest(100), {}, thrifty),
    await propose(refundRequest(3000), { execution_count: 3 }),
    await propose({
      ...refundRequest(1),
      body: '{"charge":"c","amount":9007199254740995,"__proto__":{"a":1e999}}',
    }),
    await propose({ ...refundRequest(1), headers: form, body: "charge=c&metadata[a]=b" }),
    await propose({ upstream: "pay", method: "DELETE", path: "/v1/accounts/7" }),
    await propose({ upstream: "pay", method: "PUT", path: "/files/a", body_base64: "/wD+" }),
    await propose({ upstream: "pay", method: "GET", path: "/nowhere" }),
  ];
  expect(actions[0].reasons).toEqual([expect.stringContaining('budget "split"')]);
  for (const { id, decision } of actions) {
    const { text } = await world.finance.api("GET", `/actions/${id}/packet`);
    const result = decision === "BLOCK" ? "BLOCKED" : "ELIGIBLE_FOR_HUMAN_DECISION";
    const wanted = {
      missing: [],
      result,
      signature: { edited: [] },
      controls: { assessment: { status: "PASS" } },
    };
    expect((await post(text)).json).toMatchObject(wanted);
    expect(review(parseOwnJson(text), await world.keys())).toMatchObject(wanted);
  }
});

test("an assessment recomputes from the work record that it read, and not from today's", async () => {
  const { agent, gateway } = world;
  const close = (id) =>
    agent.must("POST", "/actions", {
      request: { upstream: "pay", method: "DELETE", path: `/v1/accounts/${id}` },
    });
  const before = await close(1);
  const work = await agent.must("POST", "/work", {});
  await agent.api("POST", `/work/${work.id}/submit`, { payload: {}, payload_hash: hashJson({}) });
  const principals = async () => (await gateway.admin.must("GET", "/principals?limit=1000")).items;
  await expect
    .poll(async () => (await principals()).find(({ id }) => id === agent.id).record?.failures)
    .toBe(1);
  const after = await close(2);
  expect([before.decision, after.decision]).toEqual(["ALLOW", "REQUIRE_APPROVAL"]);
  for (const action of [before, after])
    expect((await world.reviewOf(action)).controls.assessment.status).toBe("PASS");
});

test("after a policy change an action recomputes under its old policy, and is still approvable", async () => {
  const action = await world.propose("ch_1");
  await withRule("  - { id: also, operations: [pay.refund], decision: ALLOW }", async () => {
    expect(await world.reviewOf(action)).toMatchObject({
      result: "ELIGIBLE_WITH_CONTROLS",
      conditions: [expect.stringContaining("policy has changed")],
    });
    expect((await world.finance.approve(action.id)).json.status).toBe("approved");
    expect((await world.reviewOf(action)).result).toBe("ELIGIBLE_FOR_HUMAN_DECISION");
  });
});

test("a policy that now asks for reviewers blocks the approval, and the packet then says so", async () => {
  const action = await world.propose("ch_1");
  const rule =
    "  - { id: more, operations: [pay.refund], decision: REQUIRE_APPROVAL, reviewers: { count: 1 } }";
  await withRule(rule, async () => {
    expect((await world.finance.approve(action.id)).refusal).toBe("conflict");
    expect((await world.reviewOf(action)).controls.independence.status).toBe("FAIL");
  });
});

test("an action for later can be approved now, and fails its window until then", async () => {
  const action = await world.propose("ch_1", 9000, { not_before: world.later(600_000) });
  expect((await world.reviewOf(action)).conditions).toEqual([expect.stringContaining("may not run before")]);
  expect((await world.finance.approve(action.id)).json.status).toBe("approved");
  expect((await world.reviewOf(action)).controls.monitoring.reason).toMatch(/window has not begun/);
});

test("a denied, spent or revoked action is BLOCKED, with its cause", async () => {
  const [denied, spent, orphaned] = [
    await world.propose("ch_1"),
    await world.approvedRefund(9001),
    await world.propose("ch_2"),
  ];
  await world.finance.deny(denied.id);
  await world.execute(spent);
  const leaver = await world.gateway.person(["finance"]);
  await leaver.approve(orphaned.id);
  await world.gateway.admin.must("DELETE", `/principals/${leaver.id}`);
  expect(await world.reviewOf(denied)).toMatchObject({
    result: "BLOCKED",
    reason: expect.stringContaining("denied it"),
  });
  expect((await world.reviewOf(spent)).controls.replay.reason).toMatch(/spent/);
  expect((await world.reviewOf(orphaned)).controls.replay.evidence).toContain(
    `"${leaver.id}" has been revoked.`,
  );
});

test("another system's packet is trusted through the policy's issuers, for their operations only", async () => {
  const resigned = async (action) => {
    const { signature, ...packet } = await world.packetOf(action);
    return (await post(JSON.stringify(sealPacket(packet, issuer, [])))).json;
  };
  expect(await resigned(await world.propose("ch_1"))).toMatchObject({
    result: "ELIGIBLE_FOR_HUMAN_DECISION",
    signature: { author: issuer.kid },
  });
  const request = { upstream: "pay", method: "DELETE", path: "/v1/accounts/8" };
  expect((await resigned(await world.agent.must("POST", "/actions", { request }))).result).toBe(
    "INCONCLUSIVE",
  );
});

test.each([
  ['{"now": 1,\n "action": }', 400, /line 2, column 12/],
  ['{"now": 1, "now": 2}', 400, /"now" twice/],
  ["[]", 400, /JSON object/],
  [JSON.stringify({ monitoring: { events: Array(1001).fill(0) } }), 413, /1001 items in monitoring\.events/],
  [
    JSON.stringify({ request: "x".repeat(MAX_PACKET_BYTES) }),
    413,
    /8388608 bytes, which it reaches in request/,
  ],
])("a broken or oversized packet is refused with its place (%#)", async (body, status, detail) => {
  expect(await post(body)).toMatchObject({ status, json: { detail: expect.stringMatching(detail) } });
});

test("fetching and reviewing packets leaves all state unchanged, even for an action that is void unnoticed", async () => {
  const { gateway } = world;
  const { packet, action } = await world.fullRun();
  const { shard } = (await gateway.admin.must("GET", "/principals?limit=1000")).items.find(
    ({ id }) => id === world.agent.id,
  );
  await gateway.admin.must("DELETE", `/principals/${world.agent.id}`);
  // Not `meta`, where leases and alarm jobs keep their place.
  const tables = {
    [`shard-${shard}`]: [
      "actions",
      "held",
      "entries",
      "nonces",
      "budget_spends",
      "review_evidence",
      "heartbeats",
    ],
    control: ["entries", "policies"],
  };
  const state = () =>
    Promise.all(
      Object.entries(tables).flatMap(([object, names]) =>
        names.map((name) => gateway.runSql(object, `SELECT * FROM ${name}`)),
      ),
    );
  const before = await state();
  await gateway.takeAsked();

  expect((await world.reviewOf(action)).reason).toMatch(/revoked/);
  const bodies = fc.oneof(
    fc
      .subarray(Object.keys(packet))
      .map((parts) => JSON.stringify(edited(packet, (p) => parts.map((part) => delete p[part])))),
    fc.string(),
  );
  const reviews = fc.asyncProperty(bodies, async (body) => {
    const reply = await post(body);
    expect([reply.receiptId, reply.status === 400 || reply.json.execution_authorized === false]).toEqual([
      undefined,
      true,
    ]);
  });
  await fc.assert(reviews, { seed: 7, numRuns: 25 });
  expect((await gateway.takeAsked()).filter((asked) => asked.startsWith("shard"))).toEqual([
    `shard-${shard} readReviewInputs`,
  ]);
  expect(await state()).toEqual(before);
  expect(world.upstream.received).toEqual([]);
});
