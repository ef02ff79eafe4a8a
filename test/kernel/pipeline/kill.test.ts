import { afterEach, expect, test } from "vitest";
import { refund, refundRequest, usePayments } from "../../support/payments.ts";

const world = usePayments();
const kill = (scope, more) =>
  world.gateway.admin.must("POST", "/kills", { scope, reason: "Incident", ...more });
const read = (agent) => agent.send("/proxy/pay/v1/charges/ch_1");
const shardOf = (receiptId) => `shard-${receiptId.split("_")[1]}`;

async function releaseAll() {
  const { admin } = world.gateway;
  for (const { id, released_at } of (await admin.must("GET", "/kills")).items) {
    if (!released_at) await admin.must("POST", `/kills/${id}/release`, { reason: "Over" });
  }
}
afterEach(releaseAll);

test("after a kill is acknowledged, no call started later reaches the upstream, on any shard", async () => {
  const agents = await Promise.all(Array.from({ length: 8 }, () => world.gateway.agent()));
  const calls = [];
  let acknowledged = false;
  const loops = agents.map(async (agent) => {
    for (let late = 0; late < 5; late += Number(acknowledged)) {
      const charge = acknowledged ? "late" : "early";
      calls.push({ charge, ...(await refund(agent, 1, { charge })) });
    }
  });
  await expect.poll(() => new Set(calls.map(({ receiptId }) => shardOf(receiptId))).size).toBe(4);
  await kill("all");
  acknowledged = true;
  await Promise.all(loops);
  const late = calls.filter(({ charge }) => charge === "late");
  expect(late.length).toBeGreaterThan(20);
  expect(new Set(late.map(({ refusal }) => refusal))).toEqual(new Set(["killed"]));
  expect(world.upstream.received.filter(({ text }) => text.includes("late"))).toEqual([]);
});

test("a Worker whose cache is stale learns of the kill from the shard", async () => {
  await refund(world.agent, 1);
  await kill("all");
  await world.gateway.takeAsked();
  const { refusal, receiptId } = await refund(world.agent, 2);
  const asked = (await world.gateway.takeAsked()).filter((one) => / (admit|snapshot)$/.test(one));
  expect([asked[0], asked.at(-1), refusal]).toEqual([
    `${shardOf(receiptId)} admit`,
    `${shardOf(receiptId)} admit`,
    "killed",
  ]);
  expect(asked).toContain("control snapshot");
  expect(world.upstream.received).toHaveLength(1);
});

test("a shard that cannot be told of a kill has lost its lease by the time it is acknowledged", async () => {
  const { receiptId } = await refund(world.agent, 1);
  await world.gateway.setFaults({ object: shardOf(receiptId), operation: "hearEpoch", when: "before" });
  await kill("all");
  await world.gateway.setFaults({ object: "control", when: "before" });
  const cutOff = await refund(world.agent, 2);
  expect([cutOff.status, cutOff.refusal]).toEqual([503, "unavailable"]);
  await world.gateway.setFaults();
  expect((await refund(world.agent, 3)).refusal).toBe("killed");
  expect(world.upstream.received).toHaveLength(1);
});

test.each([
  [() => `agent:${world.agent.id}`, undefined, [403, 403, 200]],
  [() => "upstream:pay", undefined, [403, 403, 403]],
  [() => "operation:pay.refund", undefined, [403, 200, 403]],
  [() => "all", "writes", [403, 200, 403]],
])("a kill stops its scope and nothing else (%#)", async (scope, mode, expected) => {
  const other = await world.gateway.agent();
  await kill(scope(), { mode });
  const replies = [await refund(world.agent, 1), await read(world.agent), await refund(other, 1)];
  expect(replies.map(({ status }) => status)).toEqual(expected);
  expect(world.upstream.received).toHaveLength(expected.filter((status) => status === 200).length);
  await releaseAll();
  expect((await refund(world.agent, 1)).status).toBe(200);
});

test("a mistyped name is refused, with the nearest one", async () => {
  for (const scope of ["agent:nobody", "upstream:pya", "operation:pay.*", "everything"]) {
    expect((await world.gateway.admin.api("POST", "/kills", { scope, reason: "x" })).status, scope).toBe(400);
  }
  const reply = await world.gateway.admin.api("POST", "/kills", {
    scope: "operation:pay.refnd",
    reason: "x",
  });
  expect(reply.json.detail).toContain('The nearest is "pay.refund"');
});

test("a kill voids approvals for good, and none is given under it", async () => {
  const { id, token } = await world.approvedRefund(9000);
  const waiting = (await refund(world.agent, 8000)).json.error.action_id;
  await kill("all");
  expect((await world.finance.approve(waiting)).refusal).toBe("killed");
  expect((await world.agent.api("POST", "/actions", { request: refundRequest(1) })).refusal).toBe("killed");
  await releaseAll();
  expect((await refund(world.agent, 9000, { headers: { "countersign-token": token } })).refusal).toBe(
    "token_void",
  );
  expect((await world.agent.api("POST", `/actions/${id}/execute`)).refusal).toBe("token_void");
  expect((await refund(world.agent, 9000)).refusal).toBe("approval_pending");
  expect(world.upstream.received).toEqual([]);
});

test("a kill reports the call in flight, which finishes with its true outcome", async () => {
  const arrived = new Promise((resolve) => {
    world.upstream.respond = (_received, response) => resolve(response);
  });
  const call = refund(world.agent, 1);
  const response = await arrived;
  expect(await kill("all")).toMatchObject({
    in_flight: 1,
    in_flight_calls: [{ agent: world.agent.id, operation: "pay.refund" }],
  });
  response.end("done");
  expect(await world.agent.receipt((await call).receiptId)).toMatchObject({ execution_status: "succeeded" });
});

test("a kill survives a crash, and ends a held call", async () => {
  const held = refund(world.agent, 9000, { headers: { prefer: "wait=45" } });
  await expect.poll(async () => (await world.agent.must("GET", "/actions")).items).toHaveLength(1);
  await kill("all");
  expect((await held).refusal).toBe("killed");
  await world.gateway.restart();
  expect((await refund(world.agent, 1)).refusal).toBe("killed");
});
