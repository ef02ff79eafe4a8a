import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import Stripe from "stripe";
import { expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { refundService } from "../../support/refund-service.ts";

const upstream = (url, more) =>
  `{ url: "${url}", ${more} operations: { refund: { match: POST /v1/refunds, amount: body.amount } } }`;
const policy = (url, rules = "") => `
gateway: acme
upstreams:
  plain: ${upstream(`${url}/plain`, "")}
  dedupes: ${upstream(`${url}/dedupes`, "idempotent: true,")}
  forgetful: ${upstream(`${url}/forgetful`, "keep_replies: false,")}
  stripe: { preset: stripe, url: "${url}", credential: { secret: UPSTREAM_PAY } }
rules:
  - { id: all, operations: ["*"], decision: ALLOW }
  - { id: large, operations: ["*.refund"], when: amount > 5000, decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: stripe, operations: ["stripe.*"], decision: ALLOW }
${rules}
risk: { approval_at: 101 }
budgets:
  - { id: one, operations: ["*.refund"], roles: [once], calls: 1, per: 1h }
  - { id: five, operations: ["*.refund"], roles: [five], calls: 5, amount: 100, per: 1h }
`;
const world = usePayments(policy);

const send = (name, amount, key, agent = world.agent) =>
  agent.send(`/proxy/${name}/v1/refunds`, {
    json: { amount },
    headers: key ? { "idempotency-key": key } : {},
  });
const sent = () => world.upstream.received.length;
const kill = (agent = world.agent) =>
  world.gateway.admin.must("POST", "/kills", { scope: `agent:${agent.id}`, reason: "test" });

function service(...script) {
  const made = refundService({ deduplicates: true, script });
  world.upstream.respond = made.respond;
  return made;
}

async function approved(name, key, agent = world.agent) {
  const { action_id } = (await send(name, 9000, key, agent)).json.error;
  await world.finance.approve(action_id);
  return action_id;
}

test("a retry of a write that succeeded gets its first reply, and spends no budget", async () => {
  const [agent, { refunds }] = [await world.gateway.agent(["once"]), service()];
  const first = await send("plain", 1, "k", agent);
  const retry = await send("plain", 1, "k", agent);
  expect([retry.status, retry.text, retry.receiptId]).toEqual([200, first.text, first.receiptId]);
  expect([first, retry].map(({ headers }) => headers["countersign-replayed"])).toEqual([undefined, "true"]);
  expect((await send("plain", 1, "other", agent)).refusal).toBe("budget_exceeded");
  expect([sent(), refunds.length]).toEqual([1, 1]);
});

test("retries wait for an attempt in flight, and all get its reply", async () => {
  const { held } = service("hold");
  const replies = [send("plain", 1, "k")];
  await expect.poll(() => held.length).toBe(1);
  await world.gateway.takeAsked();
  replies.push(send("plain", 1, "k"), send("plain", 1, "k"));
  await expect.poll(async () => (await world.gateway.takeAsked()).join()).toContain("awaitAttempt");
  held[0]();
  expect((await Promise.all(replies)).map(({ json }) => json.id)).toEqual(["re_1", "re_1", "re_1"]);
  expect(sent()).toBe(1);
});

test("a reply is kept encrypted, decompressed and up to 1 MiB, in the shard or in R2", async () => {
  const cases = [
    ["card 4242", true],
    [randomBytes(400_000).toString("hex"), true],
    ["x".repeat(1024 * 1024 + 1), false],
  ];
  for (const [index, [text, isKept]] of cases.entries()) {
    world.upstream.respond = (_received, response) =>
      response.writeHead(201, { "content-encoding": "gzip", "x-own": "1" }).end(gzipSync(text));
    const { receiptId } = await send("plain", 1, `k${index}`);
    const retry = await send("plain", 1, `k${index}`);
    if (isKept) expect([retry.status, retry.text === text, retry.headers["x-own"]]).toEqual([201, true, "1"]);
    else expect(retry.json.message).toMatch(/^ALREADY EXECUTED/);
    const rows = await world.gateway.runSql(
      `shard-${receiptId.split("_")[1]}`,
      "SELECT hex(sealed) AS hex FROM replies WHERE receipt_id = ?",
      receiptId,
    );
    expect(rows).toHaveLength(Number(isKept));
    expect(JSON.stringify(rows)).not.toContain(Buffer.from("card 4242").toString("hex").toUpperCase());
  }
  expect(sent()).toBe(3);
});

test("with keep_replies: false, a retry is told that it ran", async () => {
  await send("forgetful", 1, "k");
  expect([(await send("forgetful", 1, "k")).refusal, sent()]).toEqual(["already_executed", 1]);
});

test.each([["k"], [undefined]])(
  "an approval comes back after a 429, five times and no more (key %s)",
  async (key) => {
    service(...Array(6).fill(429));
    const id = await approved("plain", key);
    for (let tries = 1; tries <= 6; tries++) {
      const { status, receiptId } = await send("plain", 9000, key);
      await world.agent.receipt(receiptId);
      expect([status, sent()]).toEqual([429, tries]);
    }
    expect(await world.agent.action(id)).toMatchObject({
      status: "executed",
      outcome: { execution_status: "failed", upstream_status: 429 },
    });
    expect([(await send("plain", 9000, key)).status, sent()]).toEqual([key ? 429 : 428, 6]);
  },
);

test("after a 400, an allowed retry is a new call and an approved one gets that reply again", async () => {
  service(400, undefined, 400);
  expect([(await send("plain", 1, "a")).status, (await send("plain", 1, "a")).status]).toEqual([400, 200]);
  const id = await approved("plain", "b");
  const [first, retry] = [await send("plain", 9000, "b"), await send("plain", 9000, "b")];
  expect([retry.status, retry.text, sent()]).toEqual([400, first.text, 3]);
  const again = await world.agent.api("POST", `/actions/${id}/execute`, undefined, {
    "idempotency-key": "c",
  });
  expect(again.json.message).toMatch(
    /^NOT EXECUTED: An earlier attempt was sent and failed: the upstream answered 400/,
  );
});

test("a calls budget counts every request that was sent, and an amount comes back on a 4xx", async () => {
  const agent = await world.gateway.agent(["five"]);
  service(...Array(60).fill(400));
  for (let call = 0; call < 8; call++)
    await agent.receipt((await send("plain", 90, undefined, agent)).receiptId);
  expect(sent()).toBe(5);
});

test("Stripe's SDK recovers a lost reply by its key, as it would directly", async () => {
  const { refunds } = service("drop");
  const { key } = await world.gateway.agent([], { upstream: "stripe" });
  const { hostname: host, port } = new URL(world.gateway.url);
  const stripe = new Stripe(key, { host, port, protocol: "http", telemetry: false });
  const refund = await stripe.refunds.create({ charge: "ch_1", amount: 100 });
  expect([refund.id, refunds.length, sent()]).toEqual(["re_1", 1, 2]);
  expect(
    new Set(world.upstream.received.map(({ headers, text }) => headers["idempotency-key"] + text)).size,
  ).toBe(1);
});

test.each([["k"], [undefined]])(
  "an approved call is sent again under its grant until a success settles it (key %s)",
  async (key) => {
    const { refunds } = service("drop", 429, 400);
    const id = await approved("dedupes", key);
    const lost = await send("dedupes", 9000, key);
    expect([lost.refusal, lost.headers["x-should-retry"]]).toEqual(["outcome_unknown", "true"]);
    for (const status of [429, 400]) {
      const reply = await send("dedupes", 9000, key);
      expect([reply.status, (await world.agent.receipt(reply.receiptId)).execution_status]).toEqual([
        status,
        "unknown",
      ]);
    }
    const settled = await send("dedupes", 9000, key);
    expect(await world.agent.receipt(settled.receiptId)).toMatchObject({
      supersedes: lost.receiptId,
      action_id: id,
      verification_status: "verified",
    });
    expect(await world.agent.action(id)).toMatchObject({
      uses: 1,
      outcome: { execution_status: "succeeded" },
    });
    const keys = world.upstream.received.map(({ headers }) => headers["idempotency-key"]);
    expect([refunds.length, keys]).toEqual([1, Array(4).fill(key ?? `countersign-${lost.receiptId}`)]);
  },
);

test("where the upstream does not deduplicate, an approved call with an unknown outcome is neither sent nor asked for again", async () => {
  service("drop");
  await approved("plain", "k");
  expect((await send("plain", 9000, "k")).headers["x-should-retry"]).toBe("false");
  expect([(await send("plain", 9000, "k")).refusal, sent()]).toEqual(["outcome_unknown", 1]);
  expect((await world.agent.must("GET", "/actions")).items).toHaveLength(1);
});

test("nothing is sent again once a kill has covered its grant, or its approver has gone", async () => {
  service("drop", "drop");
  await approved("dedupes", "k");
  await send("dedupes", 9000, "k");
  const { id } = await kill();
  expect((await send("dedupes", 9000, "k")).json.message).toMatch(/^OUTCOME UNKNOWN.*kill switch/);
  await world.gateway.admin.must("POST", `/kills/${id}/release`, { reason: "over" });
  expect((await send("dedupes", 9000, "k")).refusal).toBe("outcome_unknown");

  const leaver = await world.gateway.person(["finance"]);
  await leaver.approve((await send("dedupes", 9001, "j")).json.error.action_id);
  await send("dedupes", 9001, "j");
  await world.gateway.admin.must("DELETE", `/principals/${leaver.id}`);
  expect([(await send("dedupes", 9001, "j")).refusal, sent()]).toEqual(["outcome_unknown", 2]);
});

test("no refusal of a retry says NOT EXECUTED of a call that ran, and none gives its reply", async () => {
  service();
  await send("plain", 1, "k");
  const unreadable = await world.agent.send("/proxy/plain/v1/refunds", {
    json: { amount: 1 },
    headers: { "idempotency-key": "k", "x-odd": "1" },
  });
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "before" });
  const faulted = await send("plain", 1, "k");
  await world.gateway.setFaults();
  await kill();
  const killed = await send("plain", 1, "k");
  expect(
    [unreadable, faulted, killed].map(({ refusal, json }) => `${refusal} ${json.message.split(":")[0]}`),
  ).toEqual(["bad_request ALREADY EXECUTED", "unavailable NOT SENT", "already_executed ALREADY EXECUTED"]);
  expect([killed.text.includes("re_1"), sent()]).toEqual([false, 1]);
});

test("every answer to any sequence of sends, faults and retries is true of what the upstream did", async () => {
  const step = fc.record({
    upstream: fc.constantFrom(undefined, undefined, "drop", "lose", 429, 400, 500),
    fault: fc.constantFrom(null, null, null, ["admit", "after"], ["admit", "before"], ["settle", "after"]),
  });
  const scenario = fc.record({
    deduplicates: fc.boolean(),
    needsApproval: fc.boolean(),
    steps: fc.array(step, { minLength: 2, maxLength: 6 }),
  });
  const check = async ({ deduplicates, needsApproval, steps }) => {
    const agent = await world.gateway.agent();
    const { respond, refunds, script } = refundService({ deduplicates });
    world.upstream.respond = respond;
    const name = deduplicates ? "dedupes" : "plain";
    if (needsApproval) await approved(name, "k", agent);
    let hasSucceeded = false;
    for (const { upstream, fault } of steps) {
      script.splice(0, 1, upstream);
      await world.gateway.setFaults(
        ...(fault ? [{ object: "shard", operation: fault[0], when: fault[1], times: 1 }] : []),
      );
      const before = sent();
      const reply = await send(name, needsApproval ? 9000 : 1, "k", agent);
      const lead = reply.refusal && reply.json.message.split(":")[0];
      if (lead === "NOT EXECUTED") expect(refunds).toEqual([]);
      if (lead === "ALREADY EXECUTED" || reply.status === 200) expect(refunds).not.toEqual([]);
      if (hasSucceeded) expect([reply.status, sent()]).toEqual([200, before]);
      hasSucceeded ||= reply.status === 200;
      if (deduplicates || needsApproval) expect(refunds.length).toBeLessThanOrEqual(1);
      expect(reply.refusal).not.toBe("approval_pending");
    }
    await world.gateway.setFaults();
  };
  await fc.assert(fc.asyncProperty(scenario, check), { seed: 16, numRuns: 80 });
});

test("after a crash between the upstream's answer and its receipt, a retry learns the truth", async () => {
  const { refunds, held } = service("hold", "hold");
  await approved("dedupes", "k");
  await approved("plain", "j");
  for (const [name, key] of [
    ["dedupes", "k"],
    ["plain", "j"],
  ])
    send(name, 9000, key).catch(() => {});
  await expect.poll(() => held.length).toBe(2);
  await world.gateway.restart();
  const [recovered, open] = await Promise.all([send("dedupes", 9000, "k"), send("plain", 9000, "j")]);
  expect([recovered.status, open.refusal, refunds.length, sent()]).toEqual([200, "outcome_unknown", 2, 3]);
});

// Last, since the clock cannot be turned back.
test("after a day, the reply and the key of an allowed call are gone, and an approved call is not sent again", async () => {
  service(undefined, "drop");
  const { receiptId } = await send("plain", 1, "k");
  await approved("dedupes", "j");
  await world.agent.receipt((await send("dedupes", 9000, "j")).receiptId);
  await world.gateway.advanceClock(24 * 3600 * 1000);
  const shard = `shard-${receiptId.split("_")[1]}`;
  await world.gateway.runAlarm(shard);
  expect(
    await world.gateway.runSql(shard, "SELECT 1 FROM replies UNION ALL SELECT 1 FROM runs WHERE is_allowed"),
  ).toEqual([]);
  expect([(await send("dedupes", 9000, "j")).refusal, sent()]).toEqual(["outcome_unknown", 2]);
  expect([(await send("plain", 1, "k")).status, sent()]).toEqual([200, 3]);
});
