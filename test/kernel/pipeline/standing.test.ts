import { expect, test } from "vitest";
import { useReviews } from "../../features/review/world.ts";
import { callerOf } from "../../support/caller.ts";
import { paymentsPolicy, refund } from "../../support/payments.ts";

const standing = "standing: { calls: 5, amount: 50000, for: 8h }";
const world = useReviews((url) =>
  paymentsPolicy(url, {
    rules: `
  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { role: finance, count: 2 }, ${standing} }
  - { id: vip, operations: [pay.refund], when: 'target == "ch_vip"', decision: REQUIRE_APPROVAL, approvers: { role: finance } }`,
    more: `budgets:
  - { id: hourly, operations: [pay.refund], roles: [metered], calls: 1, per: 1h, on_exceed: REQUIRE_APPROVAL }`,
  }).replace("max_executions: 3", standing),
);
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);
const grants = async () => (await world.agent.must("GET", "/grants")).items;

async function approveWith(limits, waiting, person = world.finance) {
  const id = waiting.json.error.action_id;
  const { action_hash } = await person.action(id);
  return person.api("POST", `/actions/${id}/approve`, { action_hash, standing: limits });
}

const close = (n) => world.agent.send(`/proxy/pay/v1/accounts/a1?try=${n}`, { method: "DELETE" });
const refute = async (waiting) =>
  (await world.verifier()).say(await world.finance.action(waiting.json.error.action_id), "refutes");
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

test("limits that are refused when the action is judged again approve nothing", async () => {
  const agent = await world.gateway.agent(["support", "metered"]);
  const waiting = await refund(agent, 9000);
  await refund(agent, 100);
  expect((await approveWith({ calls: 5, for: "1h" }, waiting)).refusal).toBe("forbidden");
  expect([(await refund(agent, 9000)).status, amounts()]).toEqual([428, [100]]);
});

test("joining a revoked grant approves nothing", async () => {
  const waiting = await close(0);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  await world.finance.must("DELETE", `/grants/${(await grants())[0].id}`);
  const second = await world.gateway.person(["finance"]);
  expect((await approveWith({ calls: 5, for: "1h" }, waiting, second)).refusal).toBe("conflict");
  expect([(await close(0)).status, world.upstream.received]).toEqual([428, []]);
});

test("it ends with the key that gave it, also when another gave the approval", async () => {
  const waiting = await refund(world.agent, 9000);
  await world.finance.approve(waiting.json.error.action_id);
  const keys = `/principals/${world.finance.id}/keys`;
  const stolen = callerOf(world.gateway, await world.gateway.admin.must("POST", keys));
  expect((await approveWith({ calls: 5, for: "1h" }, waiting, stolen)).status).toBe(200);
  await world.gateway.admin.must("DELETE", `${keys}/${stolen.keyId}`);
  expect([(await refund(world.agent, 6001)).status, amounts()]).toEqual([428, []]);
});

test("an approver whose word a kill has voided can give it again", async () => {
  const waiting = await close(0);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  const { admin } = world.gateway;
  const kill = await admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "test" });
  await admin.must("POST", `/kills/${kill.id}/release`, { reason: "over" });
  for (const person of [world.finance, await world.gateway.person(["finance"])])
    await approveWith({ calls: 5, for: "1h" }, waiting, person);
  expect((await close(1)).status).toBe(200);
});

test("a denial ends the part of a grant that was given with its action", async () => {
  const waiting = await close(0);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  await (await world.gateway.person(["finance"])).deny(waiting.json.error.action_id);
  expect(await grants()).toEqual([]);
});

test("a refutation ends the grant that was given with the action which it voids", async () => {
  const waiting = await refund(world.agent, 9000);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  await refute(waiting);
  const again = [await refund(world.agent, 9000), await refund(world.agent, 8999)];
  expect([again.map(({ status }) => status), amounts()]).toEqual([[428, 428], []]);
});

test("an approver who has not seen a refutation no longer counts towards the grant", async () => {
  const waiting = await close(0);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  await refute(waiting);
  await approveWith({ calls: 5, for: "1h" }, waiting, await world.gateway.person(["finance"]));
  expect([(await close(1)).status, world.upstream.received]).toEqual([428, []]);
  await approveWith({ calls: 5, for: "1h" }, waiting);
  expect((await close(1)).status).toBe(200);
});

test("a refuted call waits for people, whatever grant covers calls like it", async () => {
  await refute(await refund(world.agent, 6001));
  await give({ calls: 5, for: "1h" });
  expect([(await refund(world.agent, 6001)).status, (await refund(world.agent, 6002)).status]).toEqual([
    428, 200,
  ]);
  expect(amounts()).toEqual([6002]);
});

test("it ends with its time", async () => {
  await give({ calls: 5, for: "10m" });
  await world.gateway.advanceClock(600_000);
  expect((await refund(world.agent, 6001)).status).toBe(428);
});
