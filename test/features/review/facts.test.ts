import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { challenge } from "../../../src/features/review/model/challenge.ts";
import { review } from "../../../src/features/review/model/review.ts";
import { factsPolicy, serveData } from "../../kernel/facts/support.ts";
import { callerOf } from "../../support/caller.ts";
import { countersign } from "../../support/cli.ts";
import { startWork } from "../work/support.ts";
import { edited, useReviews } from "./world.ts";

const rules = `
  - { id: tagged, operations: [pay.refund], when: conditions.tagged, decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: noted, operations: [pay.refund], when: "has(body.noted) && size(facts.customer.notes) > 0", decision: BLOCK }`;
const conditions = `conditions:
  tagged: has(body.tagged) && conditions.crowded
  crowded: size(facts.customer) > 2 && !facts.customer.fraud
  unused: body.unrelated == 1`;
const world = useReviews((url) =>
  factsPolicy(url, { rules })
    .replace("conditions:", conditions)
    .replace("        summary:", "        target: facts.charge.order\n        summary:"),
);

beforeEach(() => {
  serveData(world.upstream, {
    "/pay/charges/ch_1": {
      amount: 9000,
      currency: "usd",
      customer: "cus_private",
      order: "ord_1",
      note: "never read",
    },
    "/pay/customers/cus_private": { fraud: false, name: "A", notes: [] },
    "/pay/charges/ch_2": { amount: 9000, currency: "usd", customer: "cus_long", order: "ord_2" },
    "/pay/customers/cus_long": { notes: ["x".repeat(70_000)] },
    "/crm/contacts/1": { email: "known@example.com" },
    "/crm/tickets/1": {},
  });
});

const post = (upstream, path, body) => ({
  upstream,
  method: "POST",
  path,
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body),
});
const propose = (agent, body = {}, more = {}) =>
  agent.must("POST", "/actions", { request: post("pay", "/refunds", { charge: "ch_1", ...body }), ...more });
const sessionWith = async (context) =>
  callerOf(world.gateway, await world.agent.must("POST", "/sessions", { context }));
const assessmentOf = async (action) => (await world.reviewOf(action)).controls.assessment;

test("an action that runs on approval and was judged on facts and context passes review, and its proof verifies", async () => {
  const session = await sessionWith({ customer: "cus_private", phone: "555-0100" });
  const action = await propose(session, {}, { run: "on_approval", not_before: world.later(600_000) });
  expect((await world.reviewOf(action)).result).toBe("ELIGIBLE_WITH_CONTROLS");
  // It is not due yet, so its approval stays unspent.
  await world.finance.approve(action.id);
  const packet = await world.packetOf(action);
  expect(packet.action.run).toBe("on_approval");
  expect(review(packet, await world.keys())).toMatchObject({
    controls: { assessment: { status: "PASS" }, binding: { status: "PASS" } },
  });
  expect(challenge(packet, await world.keys()).unnoticed).toEqual([]);
  expect(JSON.stringify(packet)).not.toMatch(/555-0100|never read|unrelated/);
  const unannounced = edited(packet, (copy) => delete copy.approval.action.run);
  expect(review(unannounced, await world.keys()).controls.binding).toMatchObject({
    status: "FAIL",
    differences: [{ field: "run" }],
  });

  const run = await propose(session, { amount: 8000 }, { run: "on_approval" });
  await world.finance.approve(run.id);
  const { receiptId } = await session.api("GET", `/actions/${run.id}/reply`, undefined, {
    prefer: "wait=20",
  });
  const [proof, keys] = ["proof", "jwks.json"].map((name) => join(world.gateway.dir, name));
  writeFileSync(proof, (await session.api("GET", `/receipts/${receiptId}/proof`)).text);
  writeFileSync(keys, JSON.stringify(await world.gateway.jwks()));
  expect(await countersign(["ledger", "verify", proof, "--keys", keys])).toMatchObject({ code: 0 });
  expect((await assessmentOf(run)).status).toBe("PASS");
});

test.each([
  ["a fact", ({ knowledge }) => Object.assign(knowledge.facts.charge, { amount: 9500 }), /declared amount/],
  [
    "the context",
    ({ knowledge }) => Object.assign(knowledge.session, { customer: "cus_other" }),
    /gives "BLOCK"/,
  ],
  ["the currency", (subject) => Object.assign(subject, { currency: "JPY" }), /declared currency/],
])("changing %s in a packet fails its assessment", async (_, change, reason) => {
  const packet = await world.packetOf(await propose(await sessionWith({ customer: "cus_private" })));
  const changed = edited(packet, ({ assessment }) => change(assessment.inputs.subjects[0]));
  expect(review(changed, await world.keys()).controls.assessment).toMatchObject({
    status: "FAIL",
    reason: expect.stringMatching(reason),
  });
});

test("an assessment is made again on the memory of its time, not on today's", async () => {
  await world.agent.send("/proxy/crm/tickets/1");
  const action = await world.agent.must("POST", "/actions", {
    request: post("crm", "/mail", { to: "known@example.com" }),
  });
  await world.agent.send("/proxy/crm/contacts/1");
  expect([action.status, (await assessmentOf(action)).status]).toEqual(["pending", "PASS"]);
});

test.each([
  ["blocked by a fact", () => sessionWith({ customer: "cus_other" }), {}, "blocked"],
  ["blocked with no look-up", () => world.gateway.agent(["intern"]), {}, "blocked"],
  ["held by a rule that reads a whole fact", () => world.agent, { tagged: true, amount: 5 }, "pending"],
])("the assessment recomputes for an action %s", async (_, caller, body, status) => {
  const action = await propose(await caller(), body);
  expect([action.status, await assessmentOf(action)]).toMatchObject([status, { status: "PASS" }]);
});

test("a fact that was too large to keep makes the assessment inconclusive, and is named", async () => {
  expect(await assessmentOf(await propose(world.agent, { charge: "ch_2", noted: true }))).toMatchObject({
    status: "INCONCLUSIVE",
    reason: expect.stringContaining("facts.customer"),
  });
});

test("no route shows an agent a fact, a summary made from one, or the target of a call that is blocked", async () => {
  const { agent, finance } = world;
  const work = await startWork(agent);
  const { id } = await propose(agent);
  await finance.approve(id);
  const { receiptId } = await agent.api("POST", `/actions/${id}/execute`);
  await work.submit([{ operation: "pay.refund", target: "ord_1", receipt_id: receiptId }]);
  const blocked = await (await sessionWith({ customer: "cus_other" })).send("/proxy/pay/refunds", {
    json: { charge: "ch_2" },
  });
  const ofReceipt = (one) => ["", "/proof", "/call"].map((part) => `/receipts/${one}${part}`);
  const open = [
    "/actions",
    `/actions/${id}`,
    ...ofReceipt(receiptId),
    ...ofReceipt(blocked.receiptId),
    "/work",
    `/work/${work.id}`,
  ];
  const closed = [
    `/actions/${id}/packet`,
    `/actions/${id}/evidence`,
    "/reviews/queue",
    "/receipts",
    "/ledger/export",
    `/work/${work.id}/evidence`,
  ];
  for (const path of [...open, ...closed]) {
    const { status, text: sent } = await agent.api("GET", path);
    const text = sent.replace(/^extra (.*)/m, (_line, encoded) => Buffer.from(encoded, "base64").toString());
    expect([path, status]).toEqual([path, open.includes(path) ? 200 : 403]);
    expect(text).not.toMatch(/cus_private|cus_long|ord_2/);
    if (path.endsWith("/proof")) expect(text).toContain('{"action":');
  }
  expect((await finance.api("GET", `/receipts/${blocked.receiptId}/call`)).text).toContain("cus_long");
});
