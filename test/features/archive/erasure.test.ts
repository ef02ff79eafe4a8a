import { afterAll, expect, test } from "vitest";
import { DAY, HOUR } from "../../../src/kernel/model/time.ts";
import { useStorage } from "../../kernel/ledger/support/storage.ts";
import { paymentsPolicy, refund, refundRequest } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";
import { d1 } from "../activity/support.ts";
import { addVerifier, authenticity, claimedRefund, integrity, startWork } from "../work/support.ts";

const receiver = await startUpstream((_received, response) => response.writeHead(503).end());
afterAll(() => receiver.close());
const more = `
retention: { actions: 2d }
budgets: [{ id: each, operations: [pay.refund], by: target, calls: 9, per: 24h }]
notifications:
  public_url: https://gate.acme.example
  receivers: [{ id: chat, type: slack, url_secret: UPSTREAM_SLACK }]`;
const world = useStorage(
  (url) =>
    paymentsPolicy(url, { more })
      .replace("sensitivity: 10", "idempotent: true")
      .replace("max_executions: 3", "standing: { calls: 5, for: 8h }"),
  { UPSTREAM_SLACK: receiver.url },
);

const erase = (id) => world.gateway.admin.must("POST", "/ledger/erasures", { id, reason: "Asked for." });
const places = (text) => expect.poll(() => world.later().then(() => world.placesOf(text)));

async function approveWithGrant(id, comment) {
  const { action_hash } = await world.finance.action(id);
  await world.finance.must("POST", `/actions/${id}/approve`, {
    action_hash,
    comment,
    standing: { calls: 5, for: "8h" },
  });
}

test("erasing an action leaves its values in no table: not a grant, a budget, a message, a conversation or a payload", async () => {
  const { agent, upstream } = world;
  const [work, other] = [await startWork(agent), await startWork(agent)];
  const { action_id: id } = await agent.must("POST", "/intake", {
    operation: "pay.refund",
    parameters: { charge: "ch_gone", amount: 9000 },
  });
  await approveWithGrant(id, "Spoke to ch_gone.");
  const { receiptId } = await agent.api("POST", `/actions/${id}/execute`);
  await work.submit([{ operation: "pay.refund", target: "ch_gone", receipt_id: receiptId }]);
  await other.submit([await claimedRefund(agent, "ch_stays")]);
  await world.fillTo(260);
  await world.later(2 * HOUR);
  await places("ch_gone").toEqual([
    "d1 intakes",
    "d1 receipts",
    "d1 work_payloads",
    "r2 kept",
    "shard actions",
    "shard held",
    "shard outbox",
    "shard standing_grants",
  ]);
  expect(await world.sql("SELECT * FROM budget_spends")).not.toEqual([]);

  const replies = () => world.sql("SELECT receipt_id FROM replies WHERE action_id = ?", id);
  expect(await replies()).toHaveLength(1);

  const { complete, receipt_id } = await erase(id);
  expect([complete, await replies()]).toEqual([true, []]);
  await places("ch_gone").toEqual([]);
  expect(await world.placesOf("ch_stays")).toContain("d1 work_payloads");
  expect((await world.finance.receipt(receipt_id)).details.standing_grant_id).toBe(
    id.replace("act", "grant"),
  );
  upstream.reset();
  expect([(await refund(agent, 9001, { charge: "ch_gone" })).status, upstream.received]).toEqual([428, []]);
});

test("a call that was given up on keeps no comment of its approver, and its late outcome is still recorded", async () => {
  const { id } = await world.agent.must("POST", "/actions", { request: refundRequest(9000) });
  await world.finance.approve(id, "Spoke to the customer.");
  const { promise: arrived, resolve } = Promise.withResolvers();
  world.upstream.respond = (_received, response) => resolve(response);
  const running = refund(world.agent, 9000, { headers: { "idempotency-key": "once" } });
  const response = await arrived;
  await world.gateway.advanceClock(3 * 60_000);
  await world.gateway.runAlarm("shard-0");
  expect(await world.sql("SELECT id FROM overdue_attempts")).toHaveLength(1);
  expect(await world.placesOf("Spoke to the customer")).toContain("shard actions");
  await erase(id);
  response.end("{}");
  const { receiptId } = await running;
  await expect
    .poll(() => world.agent.receipt(`${receiptId}_late`))
    .toMatchObject({ execution_status: "succeeded" });
  await places("Spoke to the customer").toEqual([]);
});

test("every payload that claims an erased call goes, however much else it recycled, and its attestation stays", async () => {
  const { agent, gateway } = world;
  const works = [
    await startWork(agent),
    await startWork(agent),
    await startWork(agent),
    await startWork(agent),
  ];
  const claim = await claimedRefund(agent, "ch_claimed");
  const artifacts = Array.from({ length: 60 }, (_, n) => ({
    name: "a",
    sha256: String(n).padStart(64, "0"),
  }));
  const submitted = await works[0].submit([claim], { artifacts });
  await works[1].submit([claim]);
  await works[2].submit([claim], { artifacts });
  await works[3].submit([], { artifacts });
  await (await addVerifier(gateway)).give(works[0].id, integrity(submitted));
  await (await addVerifier(gateway)).give(works[0].id, authenticity(submitted));

  await erase(claim.receipt_id);
  await places("ch_claimed").toEqual([]);
  const payloadOf = ({ id }) => agent.api("GET", `/work/${id}/payload`);
  expect([(await works[0].read()).status, (await payloadOf(works[0])).refusal]).toEqual([
    "verified",
    "not_found",
  ]);
  expect((await payloadOf(works[3])).json.artifacts).toHaveLength(60);
});

test("an erasure that D1 held up says so, logs the cause, and is finished later", async () => {
  const work = await startWork(world.agent);
  const claim = await claimedRefund(world.agent, "ch_delayed");
  await work.submit([claim]);
  await d1(world.gateway, "ALTER TABLE work_payloads RENAME TO out_of_order");
  expect(await erase(claim.receipt_id)).toMatchObject({ complete: false });
  await expect.poll(() => world.gateway.logs.join()).toMatch(/"where":"erasure","error":"[^"]*no such table/);
  await d1(world.gateway, "ALTER TABLE out_of_order RENAME TO work_payloads");
  await places("ch_delayed").toEqual([]);
});

test("a lost answer from the shard is logged with its cause", async () => {
  const { receipt_id } = await claimedRefund(world.agent, "ch_1");
  await world.gateway.setFaults({ object: "shard", operation: "awaitErasure", when: "after" });
  expect(await erase(receipt_id)).toMatchObject({ complete: false });
  await expect
    .poll(() => world.gateway.logs.join())
    .toContain('"where":"erasure","error":"Injected: the reply was lost.');
});

test("a standing grant's target ends with its action's retention", async () => {
  await approveWithGrant((await refund(world.agent, 9000, { charge: "ch_aged" })).json.error.action_id);
  await world.later(DAY);
  expect(await world.placesOf("ch_aged")).toContain("shard standing_grants");
  await world.later(3 * DAY);
  await expect.poll(() => world.later().then(() => world.sql("SELECT id FROM standing_grants"))).toEqual([]);
});
