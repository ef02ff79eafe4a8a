import { expect, test } from "vitest";
import { paymentsPolicy, refund, usePayments } from "../support/payments.ts";

const standing = "standing: { calls: 5, amount: 50000, for: 8h }";
const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: `
  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { role: finance, count: 2 }, ${standing} }
  - { id: vip, operations: [pay.refund], when: 'target == "ch_vip"', decision: REQUIRE_APPROVAL, approvers: { role: finance } }`,
  }).replace("max_executions: 3", standing),
);
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);
const grants = async () => (await world.agent.must("GET", "/grants")).items;

async function approveWith(limits, waiting, person = world.finance) {
  const id = waiting.json.error.action_id;
  const { action_hash } = await person.action(id);
  return person.api("POST", `/actions/${id}/approve`, { action_hash, standing: limits });
}

const give = async (limits) => approveWith(limits, await refund(world.agent, 9000));

test("a standing grant admits its count and no more, each call with its own receipt", async () => {
  await give({ calls: 3, for: "1h" });
  const replies = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => refund(world.agent, 6000 + n)));
  const ran = replies.filter(({ status }) => status === 200);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 200, 428, 428, 428]);
  expect(amounts()).toHaveLength(3);
  for (const { receiptId } of ran) {
    expect(await world.agent.receipt(receiptId)).toMatchObject({
      verification_status: "verified",
      approvals: [{ approver: world.finance.id }],
      details: { standing_grant_id: expect.stringMatching(/^grant_/) },
    });
  }
  expect(await grants()).toEqual([]);
});

test("it covers its total, its target and its agent only, and never an absent amount", async () => {
  await give({ calls: 5, amount: 15000, for: "1h" });
  const other = await world.gateway.agent();
  const statuses = [];
  for (const [agent, amount, charge] of [
    [world.agent, 7000, "ch_2"],
    [other, 7000],
    [world.agent, undefined],
    [world.agent, 7000],
    [world.agent, 8001],
    [world.agent, 8000],
  ]) {
    statuses.push((await refund(agent, amount, { charge })).status);
  }
  expect(statuses).toEqual([428, 428, 428, 200, 428, 200]);
  expect(await grants()).toMatchObject([{ used_calls: 2, used_amount: "15000", amount: "15000" }]);
});

test("limits beyond the rule's, or a rule without standing, approve nothing", async () => {
  expect((await give({ calls: 6, for: "1h" })).json.detail).toBe(
    "The rules permit at most 5 calls, a total of 50000 and 8h.",
  );
  const vip = await refund(world.agent, 9000, { charge: "ch_vip" });
  expect((await approveWith({ calls: 1, for: "1h" }, vip)).refusal).toBe("forbidden");
  expect((await refund(world.agent, 9000)).status).toBe(428);
  expect(amounts()).toEqual([]);
});

test("a rule for two people needs both to give it, and the narrower limits hold", async () => {
  const close = (n) => world.agent.send(`/proxy/pay/v1/accounts/a1?try=${n}`, { method: "DELETE" });
  const waiting = await close(0);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  expect((await close(1)).status).toBe(428);
  await approveWith({ calls: 1, for: "2h" }, waiting, await world.gateway.person(["finance"]));
  expect([(await close(2)).status, (await close(3)).status]).toEqual([200, 428]);
});

test("a revocation, a kill and the approver's departure each end it", async () => {
  await give({ calls: 5, for: "1h" });
  const [{ id }] = await grants();
  expect((await (await world.gateway.person(["auditor"])).api("DELETE", `/grants/${id}`)).refusal).toBe(
    "forbidden",
  );
  await world.finance.must("DELETE", `/grants/${id}`);

  const leaver = await world.gateway.person(["finance"]);
  await approveWith({ calls: 5, for: "1h" }, await refund(world.agent, 6001), leaver);
  await world.gateway.admin.must("DELETE", `/principals/${leaver.id}`);

  await approveWith({ calls: 5, for: "1h" }, await refund(world.agent, 6002));
  const kill = await world.gateway.admin.must("POST", "/kills", {
    scope: `agent:${world.agent.id}`,
    reason: "test",
  });
  await world.gateway.admin.must("POST", `/kills/${kill.id}/release`, { reason: "over" });

  expect((await refund(world.agent, 6003)).status).toBe(428);
  expect(await grants()).toEqual([]);
  expect(amounts()).toEqual([]);
});

test("a denied call stays denied, and a waiting one that it runs cannot be approved as well", async () => {
  await world.finance.deny((await refund(world.agent, 6001)).json.error.action_id);
  const waiting = await refund(world.agent, 6002);
  await give({ calls: 5, for: "1h" });
  expect((await refund(world.agent, 6001)).refusal).toBe("approval_denied");
  expect((await refund(world.agent, 6002)).status).toBe(200);
  expect((await world.finance.approve(waiting.json.error.action_id)).refusal).toBe("conflict");
  expect(amounts()).toEqual([6002]);
});

test("it ends with its time", async () => {
  await give({ calls: 5, for: "10m" });
  await world.gateway.advanceClock(600_000);
  expect((await refund(world.agent, 6001)).status).toBe(428);
});
