import { expect, test } from "vitest";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";
import { refundService } from "../../support/refund-service.ts";

const BY_RULE = `
  - { id: uploads, operations: [pay.files], decision: REQUIRE_APPROVAL, approvers: { role: finance }, run: on_approval }`;
const world = usePayments((url) => paymentsPolicy(url, { rules: BY_RULE }));
const RUN = { "countersign-run": "on-approval" };
const sent = () => world.upstream.received.length;
const replyOf = (id, wait = 20) =>
  world.agent.api("GET", `/actions/${id}/reply`, undefined, { prefer: `wait=${wait}` });
const withdraw = (id, person = world.finance) =>
  person.api("POST", `/actions/${id}/withdraw`, { comment: "Second thoughts" });

function service(...script) {
  const made = refundService({ script });
  world.upstream.respond = made.respond;
  return made;
}

async function waiting(headers = {}) {
  const { error } = (await refund(world.agent, 9000, { headers: { ...RUN, ...headers } })).json;
  expect(error.message).toContain("It will run by itself");
  return error.action_id;
}

test("an approved call runs with its agent gone, and a repeat collects the reply once", async () => {
  service();
  const id = await waiting();
  expect(await world.finance.action(id)).toMatchObject({
    run: "on_approval",
    action: { run: "on_approval" },
    outcome: null,
  });
  await world.finance.approve(id);
  await expect.poll(async () => (await world.agent.action(id)).outcome?.execution_status).toBe("succeeded");
  const { outcome } = await world.agent.action(id);
  expect(await world.agent.receipt(outcome.receipt_id)).toMatchObject({
    requester: world.agent.id,
    verification_status: "verified",
  });
  expect((await refund(world.agent, 9000, { headers: { "countersign-intent": "another" } })).status).toBe(
    428,
  );
  const collected = await refund(world.agent, 9000);
  expect([collected.json, collected.headers["countersign-replayed"]]).toEqual([{ id: "re_1" }, "true"]);
  expect((await refund(world.agent, 9000)).status).toBe(428);
  expect([(await replyOf(id)).json, sent()]).toEqual([{ id: "re_1" }, 1]);
  expect(world.upstream.received[0].text).toBe(refundRequest(9000).body);
});

test("the reply route waits through the approval and the run, and is for its agent alone", async () => {
  service();
  const { id } = await world.agent.must("POST", "/actions", {
    request: refundRequest(9000),
    run: "on_approval",
  });
  expect((await replyOf(id, 0)).refusal).toBe("approval_pending");
  const reply = replyOf(id);
  await world.finance.approve(id);
  expect([(await reply).json, sent()]).toEqual([{ id: "re_1" }, 1]);
  expect((await (await world.gateway.agent()).api("GET", `/actions/${id}/reply`)).status).toBe(404);
  await world.gateway.admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "test" });
  expect((await replyOf(id)).refusal).toBe("already_executed");
});

test("a rule can ask for it, also for a request that is kept in R2", async () => {
  const body = Buffer.alloc(300_000, 7);
  const { action_id } = (await world.agent.send("/proxy/pay/files/a", { body })).json.error;
  await world.finance.approve(action_id);
  expect([(await replyOf(action_id)).status, world.upstream.received[0].body.equals(body)]).toEqual([
    200,
    true,
  ]);
});

test("an agent that is still waiting and the gateway never both send it", async () => {
  for (let round = 1; round <= 8; round++) {
    const headers = { "countersign-intent": `round ${round}` };
    const id = await waiting(headers);
    const held = refund(world.agent, 9000, {
      headers: { ...headers, prefer: "wait=20", "countersign-action": id },
    });
    await world.finance.approve(id);
    expect([(await held).status, sent()]).toEqual([200, round]);
  }
});

test("it is tried again after a 429", async () => {
  service(429);
  const id = await waiting();
  await world.finance.approve(id);
  expect([(await replyOf(id)).json, sent()]).toEqual([{ id: "re_1" }, 2]);
});

test("a bad mode, or one for several executions, is refused", async () => {
  expect((await refund(world.agent, 9000, { headers: { "countersign-run": "now" } })).refusal).toBe(
    "bad_request",
  );
  const several = { request: refundRequest(9000), run: "on_approval", execution_count: 2 };
  expect((await world.agent.api("POST", "/actions", several)).refusal).toBe("bad_request");
});

async function approvedAndStuck() {
  const id = await waiting();
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "before" });
  await world.finance.approve(id);
  return id;
}

test("a kill or a BLOCK between the approval and the call stops it for good", async () => {
  const killed = await approvedAndStuck();
  const { id } = await world.gateway.admin.must("POST", "/kills", {
    scope: `agent:${world.agent.id}`,
    reason: "test",
  });
  await world.gateway.admin.must("POST", `/kills/${id}/release`, { reason: "over" });
  await world.gateway.setFaults();
  const blocked = await approvedAndStuck();
  const rules = `${BY_RULE}\n  - { id: stop, operations: [pay.refund], agents: [${world.agent.id}], decision: BLOCK }`;
  await world.gateway.setPolicy(paymentsPolicy(world.upstream.url, { rules }));
  await world.gateway.setFaults();
  await expect.poll(async () => (await world.agent.action(blocked)).void_cause).toContain("policy_blocked");
  expect([(await world.agent.action(killed)).status, sent()]).toEqual(["cancelled", 0]);
});

test("it survives kill -9 between the approval and the call, with nobody asking", async () => {
  await approvedAndStuck();
  await world.gateway.restart();
  await expect.poll(sent, { timeout: 40_000 }).toBe(1);
});

test("a withdrawn approval waits again, and its token stays void after a new one", async () => {
  const { id, token } = await world.approvedRefund();
  expect((await withdraw(id, await world.gateway.person(["finance"]))).refusal).toBe("forbidden");
  expect((await withdraw(id)).json).toMatchObject({ status: "pending", approvals: [] });
  expect((await withdraw(id)).status).toBe(200);
  expect((await refund(world.agent, 9000)).refusal).toBe("approval_pending");
  await world.finance.approve(id);
  expect([
    (await refund(world.agent, 9000, { headers: { "countersign-token": token } })).refusal,
    sent(),
  ]).toEqual(["token_void", 0]);
  const fresh = { "countersign-token": (await world.agent.action(id)).token };
  expect((await refund(world.agent, 9000, { headers: fresh })).status).toBe(200);
});

test("in a race of a withdrawal with the use exactly one wins, and the approver is told which", async () => {
  for (let amount = 9000; amount < 9020; amount++) {
    const { id } = await world.approvedRefund(amount);
    const before = sent();
    const race = [() => withdraw(id), () => refund(world.agent, amount)];
    const [withdrawal, use] =
      amount % 2
        ? await Promise.all(race.map((go) => go()))
        : (await Promise.all(race.toReversed().map((go) => go()))).reverse();
    if (withdrawal.status === 200) expect([use.refusal, sent()]).toEqual(["approval_pending", before]);
    else
      expect([withdrawal.json.message, use.status, sent()]).toEqual([
        expect.stringMatching(/was sent.*too late/),
        200,
        before + 1,
      ]);
  }
});

test("equal calls with different intents each collect their own reply", async () => {
  const { held } = service("hold", "hold");
  const intents = ["a", "b"].map((intent) => ({ "countersign-intent": intent }));
  const ids = [];
  for (const headers of intents) {
    ids.push(await waiting(headers));
    await world.finance.approve(ids.at(-1));
    await expect.poll(sent).toBe(ids.length);
  }
  for (const [index, id] of ids.entries()) {
    held[index]();
    await expect.poll(async () => (await world.agent.action(id)).outcome).not.toBeNull();
  }
  const replies = await Promise.all(intents.map((headers) => refund(world.agent, 9000, { headers })));
  expect([replies.map(({ json }) => json.id), sent()]).toEqual([["re_1", "re_2"], 2]);
});

test("one action's success is never told as that of an equal action which failed", async () => {
  const { held } = service("hold", 400);
  const propose = async () => {
    const { id } = await world.agent.must("POST", "/actions", {
      request: refundRequest(9000),
      run: "on_approval",
    });
    await world.finance.approve(id);
    return id;
  };
  const first = await propose();
  await expect.poll(sent).toBe(1);
  const second = await propose();
  await expect.poll(async () => (await world.agent.action(second)).outcome?.upstream_status).toBe(400);
  held[0]();
  expect((await replyOf(first)).status).toBe(200);
  expect((await world.agent.api("POST", `/actions/${second}/execute`)).status).toBe(400);
});

test("after a 429 the reply route does not say that the grant is used up", async () => {
  service(429);
  const { id } = await world.approvedRefund();
  await world.agent.receipt((await refund(world.agent, 9000)).receiptId);
  expect((await replyOf(id, 0)).refusal).toBe("conflict");
  await withdraw(id);
  expect((await replyOf(id, 0)).refusal).toBe("approval_pending");
});

test("a fault or a revoked key on the reply route says nothing of the call", async () => {
  const id = await waiting();
  await world.finance.approve(id);
  await replyOf(id);
  const told = [];
  for (const operation of ["confirmEpoch", "admit"]) {
    await world.gateway.setFaults({ object: "shard", operation, when: "before", times: 10 });
    told.push(await replyOf(id));
  }
  await world.gateway.setFaults();
  await world.gateway.admin.must("DELETE", `/principals/${world.agent.id}`);
  told.push(await replyOf(id));
  expect(told.map(({ json }) => json.message.split(":")[0])).toEqual(Array(3).fill("OUTCOME UNKNOWN"));
  expect(world.upstream.received).toHaveLength(1);
});

test("the reply route never says NOT EXECUTED of a call that ran", async () => {
  const id = await waiting();
  await world.finance.approve(id);
  await replyOf(id);
  await world.gateway.setPolicy("gateway: acme\nupstreams: {}\nrules: []");
  const { text } = await replyOf(id);
  await world.gateway.setPolicy(paymentsPolicy(world.upstream.url, { rules: BY_RULE }));
  expect(text).toContain("ALREADY EXECUTED");
});
