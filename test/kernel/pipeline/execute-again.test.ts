import { expect, test } from "vitest";
import { paymentsPolicy, refundRequest, usePayments } from "../../support/payments.ts";

const rules = '  - { id: once, operations: [pay.refund], when: "size(memory.paid) > 0", decision: BLOCK }';
const world = usePayments((url) =>
  paymentsPolicy(url, { rules }).replace(
    "amount: body.amount",
    "$&\n        remember: { paid: '[body.charge]' }",
  ),
);

async function executedTwice(execution_count) {
  const { agent, finance } = world;
  const { id } = await agent.must("POST", "/actions", { request: refundRequest(9000), execution_count });
  await finance.approve(id);
  const first = await agent.api("POST", `/actions/${id}/execute`);
  await agent.receipt(first.receiptId);
  const { error } = (await agent.api("POST", `/actions/${id}/execute`)).json;
  expect(world.upstream.received).toHaveLength(1);
  return { first, error };
}

test("an action that its own success has blocked is not said to have never run", async () => {
  const { first, error } = await executedTwice(1);
  expect(error.message).toMatch(/^ALREADY EXECUTED/);
  expect(error.earlier_attempt).toMatchObject({ receipt_id: first.receiptId, execution_status: "succeeded" });
});

test("a further execution that is blocked has not run", async () => {
  expect((await executedTwice(2)).error.message).toMatch(/^NOT EXECUTED/);
});
