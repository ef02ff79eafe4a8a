import { beforeEach, expect, test } from "vitest";
import { PAY_SECRET, usePayments } from "../../support/payments.ts";
import { factsPolicy, requestsTo, serveData } from "./support.ts";

const world = usePayments(factsPolicy);
const refund = (json, { agent = world.agent, ...options } = {}) =>
  agent.send("/proxy/pay/refunds", { json: { charge: "ch_1", ...json }, ...options });
const requests = () => requestsTo(world.upstream);
const writes = () => requests().filter((line) => line.startsWith("POST"));
let data = {};

beforeEach(() => {
  data = serveData(world.upstream, {
    "/pay/charges/ch_1": {
      amount: 900,
      currency: "usd",
      customer: "cus_private",
      card: { number: "4242" },
      note: "unread",
    },
    "/pay/customers/cus_private": { fraud: false },
    "/pay/limits": { frozen: false },
  });
});

test("only the facts that are read are looked up, with the agent's credential and account", async () => {
  const reply = await refund({}, { headers: { "stripe-account": "acct_1" } });
  expect(requests()).toEqual(["GET /pay/charges/ch_1", "POST /pay/refunds"]);
  expect(world.upstream.received[0].headers).toMatchObject({
    authorization: `Bearer ${PAY_SECRET}`,
    "stripe-account": "acct_1",
  });
  const [first, second] = [
    await world.agent.receipt(reply.receiptId),
    await world.agent.receipt((await refund({})).receiptId),
  ];
  expect([first.verification_status, first.facts_hash]).toEqual([
    "verified",
    expect.stringMatching(/^sha256:/),
  ]);
  expect(second.facts_hash).not.toBe(first.facts_hash);
});

test("independent facts are read side by side, and a fact may use an earlier one", async () => {
  const held = [];
  data["/pay/customers/cus_private"] = data["/pay/limits"] = (response) => {
    if (held.push(response) === 2) for (const one of held) one.end('{"fraud":true,"frozen":false}');
  };
  expect([(await refund({ vet: true })).refusal, writes()]).toEqual(["policy_blocked", []]);
});

test("an agent that no rule allows, or that is killed, causes no look-up", async () => {
  expect((await refund({}, { agent: await world.gateway.agent(["intern"]) })).json.detail).toBe(
    "No rule allows pay.refund for this agent.",
  );
  await world.gateway.admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "test" });
  expect([(await refund({})).refusal, requests()]).toEqual(["killed", []]);
});

test("a kill of the operation that is looked up stops the look-up", async () => {
  const { id } = await world.gateway.admin.must("POST", "/kills", {
    scope: "operation:pay.charge",
    reason: "test",
  });
  const { refusal } = await refund({});
  await world.gateway.admin.must("POST", `/kills/${id}/release`, { reason: "over" });
  expect([refusal, requests()]).toEqual(["killed", []]);
});

test.each([
  ["an error", (response) => response.writeHead(500).end()],
  ["a redirect", (response) => response.writeHead(302, { location: "/pay/limits" }).end()],
  ["text", (response) => response.end("<html>")],
  ["too much", (response) => response.end(JSON.stringify("x".repeat(300_000)))],
  ["nothing", () => {}],
])("a look-up that gets %s refuses the call", async (_name, answer) => {
  data["/pay/charges/ch_1"] = answer;
  expect([(await refund({})).refusal, writes()]).toEqual(["unavailable", []]);
});

test("a 404 is null, which leaves a full refund with no known amount", async () => {
  const { action_id } = (await refund({ charge: "ch_none" })).json.error;
  expect(await world.finance.action(action_id)).toMatchObject({
    amount: null,
    currency: null,
    facts: [{ name: "charge", value: null }],
  });
});

test.each(["../limits", "..", "ch_1?x=1", "ch_1#", "a/b", "%2e%2e", "", { id: 1 }])(
  "the value %j cannot change a look-up's route",
  async (charge) => {
    await refund({ charge });
    for (const line of requests()) expect(line).toMatch(/^GET \/pay\/charges\/[^/?#]+$/);
  },
);

test("the approver sees the facts that mattered and the money, and the agent sees no fact", async () => {
  data["/pay/charges/ch_1"].amount = 9000;
  const { action_id } = (await refund({})).json.error;
  const seen = await world.finance.action(action_id);
  expect(seen).toMatchObject({
    amount: "9000",
    currency: "USD",
    money: "$90.00",
    summary: "Refund to cus_private",
  });
  expect(seen.facts).toEqual([
    {
      name: "charge",
      operation: "pay.charge",
      read_at: expect.any(String),
      value: { amount: 9000, currency: "usd", customer: "cus_private" },
    },
  ]);
  const own = await world.agent.action(action_id);
  expect([own.money, JSON.stringify(own).includes("cus_private")]).toEqual(["$90.00", false]);
});

test.each([
  ["a larger amount", { amount: 9001 }, 0],
  ["another currency", { currency: "jpy" }, 0],
  ["another summary", { customer: "cus_other" }, 0],
  ["a smaller amount", { amount: 8000 }, 1],
  ["nothing that is read", { note: "changed" }, 1],
])(
  "when the facts give %s by the time an approval is used, it covers %j: %i calls",
  async (_name, change, sent) => {
    data["/pay/charges/ch_1"].amount = 9000;
    await world.finance.approve((await refund({})).json.error.action_id);
    Object.assign(data["/pay/charges/ch_1"], change);
    await refund({});
    expect(writes()).toHaveLength(sent);
  },
);

test("a retry is judged on its first attempt's facts, which its own success may have changed", async () => {
  const headers = { "idempotency-key": "k" };
  await refund({ vet: true }, { headers });
  data["/pay/limits"].frozen = true;
  const before = requests().length;
  expect([
    (await refund({ vet: true }, { headers })).headers["countersign-replayed"],
    requests().length,
  ]).toEqual(["true", before]);
  expect((await refund({ vet: true })).refusal).toBe("policy_blocked");
});

test("a blocked call shows its agent nothing that was looked up", async () => {
  const { key } = await world.agent.must("POST", "/sessions", { context: { customer: "cus_mine" } });
  const request = {
    upstream: "pay",
    method: "POST",
    path: "/refunds",
    headers: { "content-type": "application/json" },
    body: '{"charge":"ch_1"}',
  };
  const { json, text } = await world.agent.api(
    "POST",
    "/actions",
    { request },
    { authorization: `Bearer ${key}` },
  );
  expect([json.status, json.amount, json.currency, text.includes("cus_private")]).toEqual([
    "blocked",
    null,
    null,
    false,
  ]);
});

test.each([
  [
    "an unknown fact",
    ["facts.limits.frozen", "facts.limit.frozen"],
    /line \d+.*has the fact "limit". The nearest is "limits"/,
  ],
  ["a look-up of a write", ["call: pay.limits", "call: pay.payout"], /line \d+.*may only read/],
  ["a cycle", ["id: body.charge", "id: facts.customer.id"], /line \d+.*cycle: charge, customer, charge/],
  ["a missing path value", ["path: { id: body.charge }", "path: {}"], /needs "id"/],
  ["an unknown list", ["memory.emails", "memory.email"], /No operation remembers "email"/],
  ["an unknown condition", ["conditions.foreign", "conditions.alien"], /no condition "alien"/],
])("%s is a load error", async (_name, [from, to], message) => {
  await expect(world.gateway.setPolicy(factsPolicy(world.upstream.url).replace(from, to))).rejects.toThrow(
    message,
  );
});
