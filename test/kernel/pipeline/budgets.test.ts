import { expect, test } from "vitest";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: "  - { id: closing, operations: [pay.close], decision: ALLOW, max_executions: 2 }",
    more: `max_pending: 3
budgets:
  - { id: burst, operations: [pay.close], calls: 2, per: 10m, on_exceed: REQUIRE_APPROVAL }
  - { id: small, operations: [pay.refund], roles: [capped], amount: 100, per: 24h }
  - { id: reads, operations: [pay.charge], calls: 2, per: 1h }
  - { id: split, operations: [pay.refund], roles: [split], by: target, amount: 5000, per: 24h, on_exceed: REQUIRE_APPROVAL }`,
  }),
);
const close = (account) => world.agent.send(`/proxy/pay/v1/accounts/${account}`, { method: "DELETE" });
const closed = () => world.upstream.received.map(({ url }) => url.split("/").at(-1));
const closing = (account) => ({ upstream: "pay", method: "DELETE", path: `/v1/accounts/${account}` });
const capped = () => world.gateway.agent(["support", "capped"]);

test("a budget of 100 and ten calls of 30 at once: exactly three are forwarded", async () => {
  const agent = await capped();
  const replies = await Promise.all(Array.from({ length: 10 }, () => refund(agent, 30)));
  expect(replies.filter(({ refusal }) => refusal === "budget_exceeded")).toHaveLength(7);
  expect(world.upstream.received).toHaveLength(3);
  expect([(await refund(agent, 10)).status, (await refund(await capped(), 100)).status]).toEqual([200, 200]);
});

test("an absent amount exceeds the budget", async () => {
  expect((await refund(await capped(), undefined)).refusal).toBe("budget_exceeded");
});

test("a 4xx gives the budget back, and a 5xx does not", async () => {
  const agent = await capped();
  for (const status of [402, 500]) {
    world.upstream.respond = (_received, response) => response.writeHead(status).end();
    const reply = await refund(agent, 100);
    expect([reply.status, (await agent.receipt(reply.receiptId)).execution_status]).toEqual([
      status,
      status === 402 ? "failed" : "unknown",
    ]);
  }
  expect((await refund(agent, 1)).refusal).toBe("budget_exceeded");
});

test("a refund split in two needs approval, on that target only", async () => {
  const [agent, approver] = [await world.gateway.agent(["support", "split"]), await world.gateway.person()];
  expect((await refund(agent, 3000)).status).toBe(200);
  const second = await refund(agent, 3000);
  expect([second.status, second.json.detail]).toEqual([428, expect.stringContaining('budget "split"')]);
  expect((await refund(agent, 3000, { charge: "ch_2" })).status).toBe(200);
  await approver.approve(second.json.error.action_id);
  expect([(await refund(agent, 3000)).status, (await refund(agent, 3000)).status]).toEqual([200, 428]);
  expect(world.upstream.received).toHaveLength(3);
});

test("a repeat of a grant for several executions asks people once its budget has run out", async () => {
  await world.agent.must("POST", "/actions", { request: closing("a"), execution_count: 2 });
  await close("a");
  await close("b");
  const over = await close("a");
  expect(over.refusal).toBe("approval_pending");
  await (await world.gateway.person()).approve(over.json.error.action_id);
  expect([(await close("a")).status, closed()]).toEqual([200, ["a", "b", "a"]]);
});

test("the people who approved several executions answer for the budget that those go over", async () => {
  const agent = await world.gateway.agent(["support", "split"]);
  const { id } = await agent.must("POST", "/actions", { request: refundRequest(3000), execution_count: 2 });
  await world.finance.approve(id);
  const statuses = [];
  for (let sends = 0; sends < 3; sends++) statuses.push((await refund(agent, 3000)).status);
  expect([statuses, world.upstream.received.length]).toEqual([[200, 200, 428], 2]);
});

test("an agent has at most max_pending actions open, and can still join them", async () => {
  const replies = [];
  for (const amount of [9001, 9002, 9003, 9004, 9001]) replies.push(await refund(world.agent, amount));
  expect(replies.map(({ status }) => status)).toEqual([428, 428, 428, 429, 428]);
});

test("a call that was denied over a budget stays denied for deny_for, though the budget has room again", async () => {
  await close("a");
  await close("b");
  await (await world.gateway.person()).deny((await close("c")).json.error.action_id, "Not this one");
  await world.gateway.advanceClock(600_000);
  expect((await close("c")).json.detail).toContain("Not this one");
  expect((await world.agent.must("POST", "/actions", { request: closing("c") })).status).toBe("denied");
  expect([(await close("d")).status, closed()]).toEqual([200, ["a", "b", "d"]]);
  await world.gateway.advanceClock(3_000_000);
  expect((await close("c")).status).toBe(200);
});

test("the window rolls", async () => {
  const read = async () => (await world.agent.send("/proxy/pay/v1/charges/ch_1")).status;
  const statuses = [await read()];
  await world.gateway.advanceClock(1_800_000);
  statuses.push(await read(), await read());
  await world.gateway.advanceClock(1_800_000);
  statuses.push(await read(), await read());
  expect(statuses).toEqual([200, 200, 403, 200, 403]);
});
