import { expect, test } from "vitest";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { PAY_SECRET, paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const world = usePayments();
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);
const withToken = (token) => ({ headers: { "countersign-token": token } });
const actionIdOf = (reply) => reply.json.error.action_id;

test("an allowed call arrives with the upstream's credential, and gets a verified receipt", async () => {
  const reply = await refund(world.agent, 1200);
  expect([reply.status, reply.json]).toEqual([200, { ok: true }]);
  expect(world.upstream.received).toMatchObject([
    {
      method: "POST",
      url: "/v1/refunds",
      text: '{"charge":"ch_1","amount":1200}',
      headers: { authorization: `Bearer ${PAY_SECRET}` },
    },
  ]);
  expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
    requester: world.agent.id,
    operation: "pay.refund",
    policy_decision: "ALLOW",
    risk_score: 40,
    execution_status: "succeeded",
    verification_status: "verified",
    upstream_status: 200,
  });
});

test("a waiting call says so in the documented shape, and the approver sees the exact action", async () => {
  const reply = await refund(world.agent, 9000, { headers: { "countersign-reason": "Customer asked" } });
  expect(reply).toMatchObject({
    status: 428,
    refusal: "approval_pending",
    headers: { "stripe-should-retry": "false", "x-should-retry": "false" },
  });
  expect(reply.json.message).toMatch(/^NOT EXECUTED: /);
  expect(reply.json.error.approval_url).toMatch(/^http:\/\/localhost:\d+\/gate\/console\/actions\/act_/);
  const record = await world.finance.action(actionIdOf(reply));
  expect(record).toMatchObject({
    status: "pending",
    agent: world.agent.id,
    reason: "Customer asked",
    rules: ["refunds", "large-refunds"],
    risk: { score: 40, parts: { base: 30, role: 0, amount: 0, target: 10 } },
    action: {
      operation: "pay.refund",
      target: "ch_1",
      parameters: { path: {}, query: {}, body: { charge: "ch_1", amount: 9000 } },
    },
  });
  expect(record.action_hash).toBe(hashJson(record.action));
  expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
    execution_status: "not_executed",
    action_hash: record.action_hash,
  });
  expect(amounts()).toEqual([]);
});

test("three sends make one action, the fourth runs it, and a fifth is marked as a repeat", async () => {
  const sends = await Promise.all([1, 2, 3].map(() => refund(world.agent, 9000)));
  const [id, ...others] = new Set(sends.map(actionIdOf));
  expect(others).toEqual([]);
  const { action_hash } = (await world.finance.approve(id)).json;
  const ran = await refund(world.agent, 9000);
  expect(await world.agent.receipt(ran.receiptId)).toMatchObject({
    action_hash,
    jti: id,
    verification_status: "verified",
    approvals: [{ approver: world.finance.id }],
  });
  const again = await refund(world.agent, 9000);
  expect(await world.agent.action(actionIdOf(again))).toMatchObject({ status: "pending", repeat_of: id });
  expect(amounts()).toEqual([9000]);
});

test("another amount needs its own approval, and the approved one can still run", async () => {
  const { token } = await world.approvedRefund(9000);
  expect((await refund(world.agent, 9500)).refusal).toBe("approval_pending");
  expect((await refund(world.agent, 9500, withToken(token))).refusal).toBe("digest_mismatch");
  expect((await refund(world.agent, 9000, withToken(token))).status).toBe(200);
  expect(amounts()).toEqual([9000]);
});

test("200 simultaneous presentations of one token reach the upstream once", async () => {
  const { token } = await world.approvedRefund();
  const replies = await Promise.all(
    Array.from({ length: 200 }, () => refund(world.agent, 9000, withToken(token))),
  );
  expect(replies.filter(({ status }) => status === 200)).toHaveLength(1);
  expect(replies.filter(({ refusal }) => refusal === "token_spent")).toHaveLength(199);
  expect(amounts()).toEqual([9000]);
});

test("of a repeat, a token and /execute at once, one runs", async () => {
  const { id, token } = await world.approvedRefund();
  const replies = await Promise.all([
    refund(world.agent, 9000),
    refund(world.agent, 9000, withToken(token)),
    world.agent.api("POST", `/actions/${id}/execute`),
  ]);
  expect(replies.filter(({ status }) => status === 200)).toHaveLength(1);
  expect(amounts()).toEqual([9000]);
});

test("/execute sends the request that came by proxy, once", async () => {
  const id = actionIdOf(await refund(world.agent, 9000));
  const execute = () => world.agent.api("POST", `/actions/${id}/execute`);
  expect((await execute()).refusal).toBe("approval_pending");
  await world.finance.approve(id);
  expect((await execute()).json).toEqual({ ok: true });
  expect((await execute()).refusal).toBe("already_executed");
  expect(world.upstream.received).toMatchObject([
    { text: '{"charge":"ch_1","amount":9000}', headers: { "content-type": "application/json" } },
  ]);
});

test("a retry with the same Idempotency-Key sends nothing and never hears that it did not run", async () => {
  await world.approvedRefund();
  const send = () => refund(world.agent, 9000, { headers: { "idempotency-key": "k1" } });
  const ran = await send();
  const retry = await send();
  expect(retry).toMatchObject({
    status: 200,
    text: ran.text,
    receiptId: ran.receiptId,
    headers: { "countersign-replayed": "true" },
  });
  expect(retry.text).not.toContain("NOT EXECUTED");
  expect((await world.agent.must("GET", "/actions?status=pending")).items).toEqual([]);
  expect(amounts()).toEqual([9000]);
});

test("a denial answers ten repeats with its comment and opens nothing new", async () => {
  await world.finance.deny(actionIdOf(await refund(world.agent, 9000)), "Wrong customer");
  for (let repeat = 0; repeat < 10; repeat++) {
    const reply = await refund(world.agent, 9000, { headers: { "countersign-intent": `try ${repeat}` } });
    expect([reply.refusal, reply.json.message]).toEqual([
      "approval_denied",
      expect.stringContaining("Wrong customer"),
    ]);
  }
  expect((await world.agent.must("GET", "/actions")).items).toHaveLength(1);
  expect(amounts()).toEqual([]);
});

test("of two waiting refunds, only the approved one runs", async () => {
  const [first, second] = [await refund(world.agent, 9000), await refund(world.agent, 8000)];
  await world.finance.deny(actionIdOf(first));
  await world.finance.approve(actionIdOf(second));
  await Promise.all([refund(world.agent, 9000), refund(world.agent, 8000)]);
  expect(amounts()).toEqual([8000]);
});

test("different intents make different actions", async () => {
  const send = (intent) => refund(world.agent, 9000, { headers: { "countersign-intent": intent } });
  const [a, b] = [await send("order 1"), await send("order 2")];
  expect(actionIdOf(a)).not.toBe(actionIdOf(b));
  await world.finance.approve(actionIdOf(a));
  expect([(await send("order 2")).status, (await send("order 1")).status]).toEqual([428, 200]);
});

test("an approval for three executions runs three times, and the rules see three times the amount", async () => {
  const { id, status } = await world.agent.must("POST", "/actions", {
    request: refundRequest(2000),
    execution_count: 3,
  });
  expect(status).toBe("pending");
  await world.finance.approve(id);
  const { token } = await world.agent.action(id);
  const replies = await Promise.all([1, 2, 3, 4, 5].map(() => refund(world.agent, 2000, withToken(token))));
  expect(replies.map((reply) => reply.status).sort()).toEqual([200, 200, 200, 403, 403]);
  expect(
    (await world.agent.must("POST", "/actions", { request: refundRequest(2000), execution_count: 4 })).status,
  ).toBe("blocked");
  expect(amounts()).toEqual([2000, 2000, 2000]);
});

test("an allowed proposal has its token at once, and only its agent sees it", async () => {
  const { id, status, token } = await world.agent.must("POST", "/actions", { request: refundRequest(100) });
  expect(status).toBe("approved");
  expect(await world.finance.action(id)).not.toHaveProperty("token");
  expect((await refund(world.agent, 100, withToken(token))).status).toBe(200);
  expect((await refund(world.agent, 100, withToken(token))).refusal).toBe("token_spent");
});

test("a proposal whose not_before is Go's zero time gets a token that works", async () => {
  const proposal = { request: refundRequest(100), not_before: "0001-01-01T00:00:00Z" };
  const { token } = await world.agent.must("POST", "/actions", proposal);
  expect([(await refund(world.agent, 100, withToken(token))).status, amounts()]).toEqual([200, [100]]);
});

test("an agent's owner does not count, in whatever case the id was typed", async () => {
  const agent = await world.gateway.agent(["support"], { owner: world.finance.id.toUpperCase() });
  const refused = await world.finance.approve(actionIdOf(await refund(agent, 9000)));
  expect(refused.json.detail).toContain("The agent's owner does not count.");
  expect([(await refund(agent, 9000)).status, amounts()]).toEqual([428, []]);
});

test("after a policy change, the role that could approve a waiting action can also deny it", async () => {
  const id = actionIdOf(await refund(world.agent, 9000));
  const policy = paymentsPolicy(world.upstream.url);
  await world.gateway.setPolicy(policy.replace("role: finance", "role: treasury"));
  const treasury = await world.gateway.person(["treasury"]);
  const replies = [await world.gateway.admin.deny(id), await treasury.deny(id)];
  await world.gateway.setPolicy(policy);
  expect(replies.map(({ status }) => status)).toEqual([403, 200]);
  expect((await refund(world.agent, 9000)).refusal).toBe("approval_denied");
});

test("an approval needs the rule's role and the action's hash", async () => {
  const id = actionIdOf(await refund(world.agent, 9000));
  expect((await world.gateway.admin.approve(id)).refusal).toBe("forbidden");
  const wrong = await world.finance.api("POST", `/actions/${id}/approve`, { action_hash: hashJson("other") });
  expect(wrong.refusal).toBe("digest_mismatch");
  expect((await refund(world.agent, 9000)).status).toBe(428);
});

test("a cancelled action cannot be approved, and its token is void", async () => {
  const { id, token } = await world.approvedRefund();
  expect((await world.agent.must("POST", `/actions/${id}/cancel`)).status).toBe("cancelled");
  expect((await world.finance.approve(id)).refusal).toBe("conflict");
  expect((await refund(world.agent, 9000, withToken(token))).refusal).toBe("token_void");
  expect(amounts()).toEqual([]);
});

async function pendingAction() {
  const pending = async () => (await world.agent.must("GET", "/actions?status=pending")).items;
  await expect.poll(pending).toHaveLength(1);
  return (await pending())[0].id;
}

test("a held call runs as soon as it is approved", async () => {
  const held = refund(world.agent, 9000, { headers: { prefer: "wait=45" } });
  await world.finance.approve(await pendingAction());
  expect((await held).status).toBe(200);
  expect(world.upstream.received[0].headers).not.toHaveProperty("prefer");
});

test("a held call whose client gave up does not run, and a later send does", async () => {
  const held = refund(world.agent, 9000, {
    headers: { prefer: "wait=45" },
    signal: AbortSignal.timeout(2000),
  });
  const id = await pendingAction();
  await expect(held).rejects.toThrow();
  await new Promise((resolve) => setTimeout(resolve, 1500));
  await world.finance.approve(id);
  await world.gateway.ledger();
  expect(await world.agent.action(id)).toMatchObject({ status: "approved", uses: 0 });
  expect((await refund(world.agent, 9000)).status).toBe(200);
  expect(amounts()).toEqual([9000]);
});

test("a call waits, the gateway restarts, it is approved, and it runs once", async () => {
  const id = actionIdOf(await refund(world.agent, 9000));
  await world.gateway.restart();
  await world.finance.approve(id);
  const { token } = await world.agent.action(id);
  expect((await refund(world.agent, 9000, withToken(token))).status).toBe(200);
  await world.gateway.restart();
  expect((await refund(world.agent, 9000, withToken(token))).refusal).toBe("token_spent");
  expect(amounts()).toEqual([9000]);
});

test("an approval ends after use_within, and a waiting action after expires_in", async () => {
  const { token } = await world.approvedRefund(9000);
  const waiting = actionIdOf(await refund(world.agent, 8000));
  await world.gateway.advanceClock(3_601_000);
  expect((await refund(world.agent, 9000, withToken(token))).refusal).toBe("token_expired");
  expect((await refund(world.agent, 9000)).refusal).toBe("approval_pending");
  await world.gateway.advanceClock(23 * 3_600_000);
  expect((await world.finance.approve(waiting)).json.detail).toBe("The action is expired.");
  expect(amounts()).toEqual([]);
});
