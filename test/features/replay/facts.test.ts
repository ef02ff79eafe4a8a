import { beforeAll, expect, test } from "vitest";
import { factsPolicy, serveData } from "../../kernel/facts/support.ts";
import { callerOf } from "../../support/caller.ts";
import { usePayments } from "../../support/payments.ts";

const world = usePayments(factsPolicy);
const replay = (change) =>
  world.gateway.admin.must("POST", "/policy/replay", { policy: change(factsPolicy(world.upstream.url)) });
const withRule = (operation, when) => (text) =>
  `${text}\n  - { id: new, operations: [${operation}], when: '${when}', decision: BLOCK }`;

/** Six calls, one of which is retried and given its stored reply. */
beforeAll(async () => {
  serveData(world.upstream, {
    "/pay/charges/ch_1": { amount: 900, currency: "usd", customer: "cus_1", disputed: true },
    "/pay/customers/cus_1": { fraud: false, country: "FR" },
    "/pay/limits": { frozen: false },
    "/crm/tickets/1": {},
  });
  const agent = await world.gateway.agent();
  const session = async (customer) =>
    callerOf(world.gateway, await agent.must("POST", "/sessions", { context: { customer } }));
  const [own, other, intern] = [
    await session("cus_1"),
    await session("cus_2"),
    await world.gateway.agent(["intern"]),
  ];
  const refund = (caller, json, headers) =>
    caller.send("/proxy/pay/refunds", { json: { charge: "ch_1", ...json }, headers });
  const replies = [
    await refund(own, { vet: true }, { "idempotency-key": "k" }),
    await refund(own, { vet: true }, { "idempotency-key": "k" }),
    await refund(other),
    await refund(intern),
    await own.send("/proxy/crm/mail", { json: { to: "a@example.com" } }),
    await own.send("/proxy/crm/tickets/1"),
    await own.send("/proxy/crm/mail", { json: { to: "b@example.com" } }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 403, 403, 200, 200, 428]);
  expect(replies[1].headers["countersign-replayed"]).toBe("true");
});

test("calls are judged on the facts, context and memory that they had, and a stored reply is no call", async () => {
  expect(await replay((text) => `${text}# The same.`)).toMatchObject({ judged: 6, changed: 0, unjudged: 0 });
  expect(world.upstream.received).toEqual([]);
});

test("a new limit is tried on an amount that came from a fact", async () => {
  expect(await replay((text) => text.replace("amount > 5000", "amount > 500"))).toMatchObject({
    judged: 6,
    changes: [
      { count: 1, to: { decision: "REQUIRE_APPROVAL" }, examples: [{ amount: "900", money: "$9.00" }] },
    ],
  });
});

test.each([
  [
    "a new member of a fact that was kept whole",
    withRule("pay.refund", 'has(body.vet) && facts.customer.country == "FR"'),
    1,
    {},
  ],
  ["a rule on memory", withRule("crm.mail", '"ticket" in memory.untrusted'), 1, {}],
  ["a fact that was not looked up", withRule("pay.refund", "facts.limits.frozen"), 0, { no_facts: 1 }],
  ["a member that was not kept", withRule("pay.refund", "facts.charge.disputed"), 0, { no_facts: 2 }],
  [
    "a look-up that asks for something else",
    (text) => text.replace("id: body.charge", "id: body.other"),
    0,
    { no_facts: 2 },
  ],
  ["context that was not kept", withRule("crm.ticket", 'session.customer == "cus_1"'), 0, { no_context: 1 }],
  [
    "memory that is filled in another way",
    (text) => text.replace("[reply.email]", "[reply.work_email]"),
    0,
    { no_context: 2 },
  ],
])("a candidate with %s is judged only where that is known", async (_, change, changed, because) => {
  const report = await replay(change);
  expect([report.changed, report.unjudged_because]).toEqual([changed, because]);
});
