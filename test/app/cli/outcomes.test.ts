import { beforeEach, expect, test } from "vitest";
import { factsPolicy, requestsTo, serveData } from "../../kernel/facts/support.ts";
import { callerOf } from "../../support/caller.ts";
import { countersign } from "../../support/cli.ts";
import { usePayments } from "../../support/payments.ts";

const more = `budgets:
  - { id: dollars, operations: [pay.payout], when: currency == "USD", amount: 100000, calls: 5, per: 24h }
  - { id: company, operations: [pay.payout], when: 'currency == "JPY" || currency == "KRW"', amount: 7000, per: 1h, shared: true }
  - { id: chat, operations: [crm.mail], by: session, calls: 3, per: 1h }`;
const world = usePayments((url) =>
  factsPolicy(url, { more }).replace(
    "approvers: { role: finance } }",
    "approvers: { role: finance }, standing: { calls: 5, for: 8h } }",
  ),
);
const run = (as, ...args) => countersign(args, { gateway: world.gateway, as });
const refund = (json, { agent = world.agent, headers } = {}) =>
  agent.send("/proxy/pay/refunds", { json: { charge: "ch_1", ...json }, headers });
const waiting = async (...args) => (await refund(...args)).json.error.action_id;
const newSession = async () => callerOf(world.gateway, await world.agent.must("POST", "/sessions", {}));
const writes = () => requestsTo(world.upstream).filter((line) => line.startsWith("POST"));
let data = {};

beforeEach(() => {
  data = serveData(world.upstream, {
    "/pay/charges/ch_1": { amount: 9000, currency: "usd", customer: "cus_private" },
    "/pay/charges/ch_yen": { amount: 9000, currency: "jpy", customer: "cus_private" },
    "/crm/contacts/1": { email: "a@example.com" },
    "/crm/contacts/2": {},
    "/crm/tickets/1": {},
  });
});

test("an approver sees the money, the facts, the session and that it runs by itself, and then what became of it", async () => {
  const { finance } = world;
  const agent = await newSession();
  data["/pay/refunds"] = (response) => response.writeHead(402).end("{}");
  const id = await waiting({}, { agent, headers: { "countersign-run": "on-approval" } });
  expect((await run(finance, "actions", "--agent", world.agent.id)).stdout).toMatch(
    /pending +runs by itself .*\$90\.00/,
  );
  const { stdout } = await run(finance, "approve", id);
  expect(stdout).toMatch(new RegExp(`Runs +by itself.*Session +${agent.id}.*Amount +\\$90\\.00`, "s"));
  expect(stdout).toMatch(
    /Facts +charge, checked by the gateway: read from pay.charge at \d{4}-.*"customer": "cus_private"/s,
  );

  const { receiptId } = await agent.api("GET", `/actions/${id}/reply`, undefined, { prefer: "wait=20" });
  const failed = "The call was sent and failed: the upstream answered 402";
  const shown = (await run(finance, "actions", "show", id)).stdout;
  expect([shown.includes(failed), shown.includes("by itself"), writes().length]).toEqual([true, false, 1]);
  expect((await run(finance, "actions", "--agent", world.agent.id)).stdout).toMatch(/executed +Failed/);
  expect((await run(finance, "receipts", "show", receiptId)).stdout).toMatch(
    new RegExp(`Session +${agent.id}.*\\$90\\.00.*checked by the gateway.*${failed}`, "s"),
  );
  const own = (await run(agent, "receipts", "show", receiptId)).stdout;
  expect([own.includes("$90.00"), own.includes("cus_private")]).toEqual([true, false]);
});

test("the receipt of a retry says that it was given a stored reply", async () => {
  const send = () => refund({ amount: 100 }, { headers: { "idempotency-key": "k" } });
  const { receiptId } = await send();
  await send();
  const { id } = (await world.gateway.ledger()).receipts.find(
    ({ details }) => details?.replayed === receiptId,
  );
  expect((await run(world.finance, "receipts", "show", id)).stdout).toContain(
    `was not sent. It was given the stored reply of ${receiptId}.`,
  );
});

test("withdraw makes an action wait again, and says so when the approval has been used", async () => {
  const { finance } = world;
  const id = await waiting({});
  await finance.approve(id);
  expect((await run(finance, "withdraw", id, "-m", "Wrong customer")).stdout).toMatch(
    /is withdrawn.*waits for:\n.*finance/,
  );
  expect([(await refund({})).refusal, writes()]).toEqual(["approval_pending", []]);
  await finance.approve(id);
  await world.agent.receipt((await refund({})).receiptId);
  expect(await run(finance, "withdraw", id)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/too late/),
  });
});

const grant = (id, ...flags) => run(world.finance, "approve", id, "--calls", "2", "--for", "1h", ...flags);
const totals = async () => (await world.agent.must("GET", "/grants")).items.map(({ amount }) => amount);

test.each([
  ["ch_1", "--total", "250", "25000", "$250.00"],
  ["ch_1", "--total", "1,250.50", "125050", "$1,250.50"],
  ["ch_1", "--amount", "250", "250", "$2.50"],
  ["ch_yen", "--total", "250", "250", "¥250"],
])(
  "a standing grant on %s with %s %s is for %s minor units, and says %s",
  async (charge, flag, typed, amount, money) => {
    expect((await grant(await waiting({ charge }), flag, typed)).stdout).toContain(
      `for a total of ${money}.`,
    );
    expect(await totals()).toEqual([amount]);
    expect((await run(world.agent, "grants")).stdout).toContain(` of ${money} `);
  },
);

test.each([
  ["ch_1", ["--amount", "250.00"]],
  ["ch_1", ["--total", "250,00"]],
  ["ch_1", ["--total", "250", "--amount", "250"]],
  ["ch_yen", ["--total", "250.50"]],
  ["ch_none", ["--total", "250"]],
])("a total on %s that is given as %j approves nothing", async (charge, flags) => {
  const id = await waiting({ charge });
  expect([(await grant(id, ...flags)).code, (await world.agent.action(id)).status, await totals()]).toEqual([
    2,
    "pending",
    [],
  ]);
});

test("budgets shows what is used and left, as money where a budget has one currency", async () => {
  const { agent, finance, gateway } = world;
  const other = await gateway.agent();
  const pay = (by, amount, currency) => by.send("/proxy/pay/payouts", { json: { amount, currency } });
  await Promise.all([
    pay(agent, 2550, "usd"),
    pay(other, 1, "usd"),
    pay(agent, 1000, "jpy"),
    pay(other, 2000, "jpy"),
  ]);
  const { stdout } = await run(finance, "budgets", "--agent", agent.id);
  expect(
    stdout
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split(/ {2,}/).slice(0, 5)),
  ).toEqual([
    ["dollars", "$1,000.00, 5 calls per 1d", agent.id, "$25.50, 1 call", "$974.50, 4 calls"],
    ["company", "7000 per 1h", "all agents", "3000", "4000"],
    ["chat", "3 calls per 1h", "-", "0 calls", "3 calls"],
  ]);
  expect((await run(finance, "budgets")).stdout).toContain(other.id);
  expect((await run(agent, "budgets")).stdout).toBe(stdout);
  expect([
    (await run(finance, "budgets", "--agent", "nobody")).code,
    (await run(agent, "budgets", "--agent", other.id)).code,
  ]).toEqual([1, 1]);
});

test("a session sees only its own account of a budget that is kept by session", async () => {
  const sessions = [await newSession(), await newSession()];
  for (const session of sessions) await session.send("/proxy/crm/mail", { json: { to: "a@example.com" } });
  const { items } = await sessions[0].must("GET", "/budgets");
  expect(items.at(-1).accounts).toMatchObject([{ key: sessions[0].id, left_calls: 2 }]);
});

test("memory shows an agent's lists apart from its session's, and clearing them changes what rules decide", async () => {
  const { agent, gateway } = world;
  const memory = async (...args) => (await run(gateway.admin, "memory", ...args)).stdout;
  const mail = async (by) => (await by.send("/proxy/crm/mail", { json: { to: "b@example.com" } })).status;
  const session = await newSession();
  for (const path of ["contacts/1", "tickets/1"]) await agent.send(`/proxy/crm/${path}`);
  for (const path of ["contacts/2", "tickets/1"]) await session.send(`/proxy/crm/${path}`);
  expect(await memory("show", agent.id)).toMatch(/emails +"a@example.com"\nuntrusted +"ticket"/);
  expect(await memory("show", agent.id, "--session", session.id)).toMatch(/emails +\(incomplete/);
  expect((await run(agent, "memory", "clear", agent.id)).code).toBe(1);
  await memory("clear", agent.id, "--session", session.id);
  expect([await mail(session), await mail(agent)]).toEqual([200, 428]);
  await memory("clear", agent.id);
  expect([await memory("show", agent.id), await mail(agent)]).toEqual(["Nothing is remembered.\n", 200]);
});
