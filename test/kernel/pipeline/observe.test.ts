import { describe, expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const shadowed = (url) =>
  paymentsPolicy(url, {
    rules: `  - { id: tighter, operations: [pay.refund], when: amount > 100, decision: BLOCK, shadow: true }
  - { id: looser, operations: [pay.close], decision: ALLOW, shadow: true }
  - { id: broken, operations: [pay.charge], when: query.absent == "1", decision: ALLOW, shadow: true }`,
    more: "budgets: [{ id: daily, operations: [pay.files], calls: 1, per: 24h }]",
  });
const observed = (url) => shadowed(url).replace("sensitivity: 10", "mode: observe");
const world = usePayments(shadowed);
const receiptOf = (reply) => world.gateway.admin.receipt(reply.receiptId);

describe("a shadow rule", () => {
  test("that would block is recorded, and the call goes through", async () => {
    const reply = await refund(world.agent, 500);
    expect(world.upstream.received).toHaveLength(1);
    expect(await receiptOf(reply)).toMatchObject({
      policy_decision: "ALLOW",
      rules: ["refunds"],
      details: { shadow: { tighter: "BLOCK" } },
    });
    expect((await receiptOf(await refund(world.agent, 50))).details).toBeNull();
  });

  test("that would allow lets nothing through", async () => {
    const reply = await world.agent.send("/proxy/pay/v1/accounts/a", { method: "DELETE" });
    expect([reply.refusal, world.upstream.received]).toEqual(["policy_blocked", []]);
    expect((await receiptOf(reply)).details).toEqual({ shadow: { looser: "ALLOW" } });
  });

  test("that fails is recorded as a BLOCK, and stops nothing", async () => {
    const reply = await world.agent.send("/proxy/pay/v1/charges/ch_1");
    expect([reply.status, (await receiptOf(reply)).details]).toEqual([200, { shadow: { broken: "BLOCK" } }]);
  });

  test("is recorded on a call that waits, and on its run", async () => {
    const waiting = await refund(world.agent, 9000);
    await world.finance.approve(waiting.json.error.action_id);
    const run = await refund(world.agent, 9000);
    for (const reply of [waiting, run])
      expect((await receiptOf(reply)).details.shadow).toEqual({ tighter: "BLOCK" });
  });
});

describe("an observed upstream", () => {
  const observe = () => world.gateway.setPolicy(observed(world.upstream.url));

  test("gets what the rules would have stopped, and the receipt says so", async () => {
    await observe();
    const replies = [
      await refund(world.agent, 9000),
      await refund(await world.gateway.agent(["intern"]), 5),
      await world.agent.send("/proxy/pay/v1/unknown"),
      await refund(world.agent, 5),
    ];
    expect(world.upstream.received).toHaveLength(4);
    const receipts = await Promise.all(replies.map(receiptOf));
    expect(receipts.map(({ details }) => details?.observed)).toEqual([
      "REQUIRE_APPROVAL",
      "BLOCK",
      "BLOCK",
      undefined,
    ]);
    expect(receipts.map(({ execution_status }) => execution_status)).toEqual(Array(4).fill("succeeded"));
    const listed = async () => (await countersign(["receipts", "--agent", world.agent.id], world)).stdout;
    await expect.poll(listed, { timeout: 20_000 }).toMatch(/pay\.\(unmatched\) +succeeded \(not enforced\)/);
  });

  test("still gets nothing from an unknown, deactivated or killed agent", async () => {
    await observe();
    const { gateway, agent } = world;
    const gone = await gateway.agent();
    await gateway.admin.must("DELETE", `/principals/${gone.id}`);
    await gateway.admin.must("POST", "/kills", { scope: `agent:${agent.id}`, reason: "A drill." });
    const stranger = await refund(agent, 5, { headers: { authorization: "Bearer nobody" } });
    const replies = [
      stranger,
      await refund(gone, 5),
      await refund(agent, 5),
      await agent.send("/proxy/pay/v1/unknown"),
    ];
    expect(replies.map(({ refusal }) => refusal)).toEqual([
      "unknown_caller",
      "inactive_caller",
      "killed",
      "killed",
    ]);
    expect(world.upstream.received).toEqual([]);
  });

  test("still has its budgets, and gets no request with two readings", async () => {
    await observe();
    await world.agent.send("/proxy/pay/files/a");
    expect((await world.agent.send("/proxy/pay/files/b")).refusal).toBe("budget_exceeded");
    const body = '{"charge":"ch_1","amount":1,"amount":2}';
    const twice = await world.agent.send("/proxy/pay/v1/refunds", {
      body,
      headers: { "content-type": "application/json" },
    });
    expect([twice.refusal, world.upstream.received.length]).toEqual(["ambiguous_request", 1]);
  });

  test("gives no grant that outlives the mode", async () => {
    await observe();
    const action = await world.agent.must("POST", "/actions", { request: refundRequest(9000) });
    expect(action.status).toBe("approved");
    await world.gateway.setPolicy(shadowed(world.upstream.url));
    expect((await world.agent.api("POST", `/actions/${action.id}/execute`)).refusal).toBe("token_void");
    expect(world.upstream.received).toEqual([]);
  });

  test("can be replayed as if it were enforced", async () => {
    await observe();
    const { changes } = await world.gateway.admin.must("POST", "/policy/replay", {
      policy: shadowed(world.upstream.url),
    });
    const { from, to } = changes.find((change) => change.to.rules.includes("no-interns"));
    expect([from.decision, from.detail, to.decision]).toEqual(["ALLOW", "observed BLOCK", "BLOCK"]);
  });
});
