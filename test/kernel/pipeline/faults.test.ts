import { expect, test } from "vitest";
import { refund, usePayments } from "../../support/payments.ts";

const world = usePayments();
const shardOf = (id) => `shard-${id.split("_")[1]}`;
const many = (count, send) => Promise.all(Array.from({ length: count }, (_, index) => send(index)));

test("an admission whose reply is lost is asked for again, and runs once", async () => {
  await world.approvedRefund();
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "after", times: 1 });
  expect([(await refund(world.agent, 9000)).status, (await refund(world.agent, 9000)).status]).toEqual([
    200, 428,
  ]);
  expect(world.upstream.received).toHaveLength(1);
});

test("when every reply is lost, nothing is sent and the approval is given back", async () => {
  await world.approvedRefund();
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "after" });
  expect(await refund(world.agent, 9000)).toMatchObject({
    status: 503,
    refusal: "unavailable",
    headers: { "x-should-retry": "true" },
  });
  expect(world.upstream.received).toEqual([]);
  await world.gateway.setFaults();
  expect((await refund(world.agent, 9000)).status).toBe(200);
});

test("50 calls at once, kill -9 and 50 more leave one gapless chain with a receipt for each", async () => {
  await many(50, (index) => refund(world.agent, index));
  await world.gateway.restart();
  const { receiptId } = (await many(50, (index) => refund(world.agent, 50 + index)))[0];
  await world.gateway.ledger();
  await world.gateway.advanceClock(120_000);
  await world.gateway.runAlarm(shardOf(receiptId));
  const { receipts } = await world.gateway.ledger();
  expect(receipts.filter(({ requester }) => requester === world.agent.id)).toHaveLength(100);
  expect(world.upstream.received).toHaveLength(100);
});

test("a call with no outcome after two minutes is unknown, and a late outcome supersedes that", async () => {
  const { id } = await world.approvedRefund();
  const arrived = new Promise((resolve) => {
    world.upstream.respond = (_received, response) => resolve(response);
  });
  const call = refund(world.agent, 9000);
  const response = await arrived;
  await world.gateway.advanceClock(120_000);
  await world.gateway.runAlarm(shardOf(id));
  response.end("done");
  const { receiptId } = await call;
  const outcomes = async () => (await world.gateway.ledger()).receipts.filter(({ jti }) => jti === id);
  await expect.poll(outcomes).toMatchObject([
    { id: receiptId, execution_status: "unknown" },
    { supersedes: receiptId, verification_status: "verified" },
  ]);
});

test("an agent looping on blocked calls is summarised, and can still make an allowed call", async () => {
  const codes = [];
  for (let round = 0; round < 30; round++)
    codes.push(
      ...(await many(40, () => world.agent.send("/proxy/pay/nowhere"))).map(({ refusal }) => refusal),
    );
  const summarised = codes.filter((code) => code === "rate_limited").length;
  expect(summarised).toBeGreaterThan(0);
  const allowed = await refund(world.agent, 1);
  expect(allowed.status).toBe(200);
  await world.agent.receipt(allowed.receiptId);
  await world.gateway.advanceClock(60_000);
  await world.gateway.runAlarm(shardOf(allowed.receiptId));
  const own = (await world.gateway.ledger()).receipts.filter(({ requester }) => requester === world.agent.id);
  expect(own.at(-1)).toMatchObject({
    operation: "gate.flood",
    details: { refusals: { policy_blocked: summarised } },
  });
  expect(own).toHaveLength(1200 - summarised + 3);
});

test.each(["SIGNING_KEY", "MAC_KEY"])(
  "without the secret %s the gateway refuses, and names it",
  async (name) => {
    await world.gateway.restart({ vars: { [name]: "" } });
    const replies = [await refund(world.agent, 1), await world.agent.send("/gate/health")];
    await world.gateway.restart();
    for (const reply of replies)
      expect([reply.status, reply.json.detail]).toEqual([503, expect.stringContaining(name)]);
    expect(world.upstream.received).toEqual([]);
  },
);
