import { afterAll, beforeEach, expect, test } from "vitest";
import { MINUTE } from "../../../src/kernel/model/time.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";
import { settled } from "../activity/support.ts";
import { delivered } from "./delivered.ts";
import { HOOK_KEY } from "./receivers.ts";

const hooks = await startUpstream();
afterAll(() => hooks.close());

const events = "events: [call.blocked, budget.low, budget.spent, policy.changed]";
const more = `budgets:
  - { id: daily, operations: [pay.refund], amount: 10000, per: 24h }
  - { id: files, operations: [pay.files], calls: 5, per: 1h, shared: true, on_exceed: REQUIRE_APPROVAL }
notifications:
  public_url: https://gate.acme.example
  receivers:
    - { id: alerts, type: webhook, url: "${hooks.url}/alerts", secret: UPSTREAM_HOOK, headers: { Authorization: UPSTREAM_TOKEN }, ${events} }
    - { id: usual, type: webhook, url: "${hooks.url}/usual", secret: UPSTREAM_HOOK }
    - { id: chat, type: slack, url_secret: UPSTREAM_SLACK, ${events} }`;
const policy = (url) =>
  paymentsPolicy(url, { more }).replace("amount: body.amount", `$&\n        currency: '"USD"'`);
const vars = {
  UPSTREAM_HOOK: `whsec_${HOOK_KEY.toString("base64")}`,
  UPSTREAM_SLACK: `${hooks.url}/slack`,
  UPSTREAM_TOKEN: "Bearer pager-token\n",
};
const world = usePayments(policy, { vars });

const posted = (path = "/alerts") => delivered(world.gateway, hooks, path);
const slackTexts = async () =>
  (await posted("/slack")).flatMap(({ blocks }) => blocks[1].fields.map(({ text }) => text));
const aMinuteLater = () =>
  posted()
    .then(() => world.gateway.advanceClock(MINUTE))
    .then(() => posted());
const close = (agent = world.agent) => agent.send("/proxy/pay/v1/accounts/acct_1", { method: "DELETE" });
const pay = (amount) => settled(world.agent, refund(world.agent, amount));

beforeEach(async () => {
  await aMinuteLater();
  hooks.reset();
});

test("a block is told to those who ask for it, with their secret header", async () => {
  const intern = await world.gateway.agent(["intern"]);
  const { receiptId } = await refund(intern, 250);
  await intern.api("GET", "/metrics");
  expect(await posted()).toMatchObject([
    {
      type: "call.blocked",
      data: {
        receipt_id: receiptId,
        agent: intern.id,
        refusal: "policy_blocked",
        rules: ["no-interns"],
        money: "$2.50",
      },
    },
  ]);
  expect(hooks.received.map(({ url, headers }) => [url, headers.authorization]).sort()).toEqual([
    ["/alerts", "Bearer pager-token"],
    ["/slack", undefined],
  ]);
  expect(await slackTexts()).toContain("Refusal: policy_blocked");
});

test("a receiver whose header's secret is not set gets nothing, and its test names the secret", async () => {
  const { gateway, upstream } = world;
  await gateway.setPolicy(
    policy(upstream.url).replace("id: usual,", "$& headers: { x-key: UPSTREAM_UNSET },"),
  );
  expect((await gateway.admin.must("POST", "/receivers/usual/test")).error).toContain(
    "UPSTREAM_UNSET is not set",
  );
  await gateway.setPolicy(policy(upstream.url));
  expect(await posted("/usual")).toEqual([]);
});

test("a budget is told of once when it is nearly spent, and once when a call no longer fits", async () => {
  await pay(5000);
  await pay(2999);
  expect(await posted()).toEqual([]);
  await pay(501);
  await pay(100);
  const refused = [await pay(2000), await pay(2000)];
  expect(refused[0].json.detail).toContain('the budget "daily" ($100.00 per 1d');
  expect((await aMinuteLater()).filter(({ type }) => type !== "call.blocked")).toMatchObject([
    {
      type: "budget.low",
      data: {
        budget: "daily",
        agent: world.agent.id,
        used_amount: "8500",
        limit_amount: "10000",
        currency: "USD",
      },
    },
    { type: "budget.spent", data: { receipt_id: refused[0].receiptId, text: "$86.00 of $100.00" } },
  ]);
  expect(await slackTexts()).toContain("Used: $85.00 of $100.00 per 1d");
});

test("a call that only waits, or whose amount came back, has not made its budget low", async () => {
  await pay(9000);
  world.upstream.respond = (_received, response) =>
    response.writeHead(world.upstream.received.length > 1 ? 402 : 200).end();
  await pay(5000);
  await pay(5000);
  expect(await posted()).toEqual([]);
});

test("a shared budget is told of once, whichever shards spend it", async () => {
  const agents = await Promise.all([1, 2, 3, 4, 5].map(() => world.gateway.agent()));
  await Promise.all(agents.map((agent) => settled(agent, agent.send("/proxy/pay/files/a"))));
  expect((await posted()).map(({ type, data }) => [type, data.shared, data.text]).sort()).toEqual([
    ["budget.low", true, "4 of 5 calls"],
    ["budget.spent", true, "5 of 5 calls"],
  ]);
});

test("a change of policy is told with its version and its author, and a refused one is not", async () => {
  const { gateway, upstream } = world;
  await expect(gateway.setPolicy("gateway: [")).rejects.toThrow();
  await gateway.setPolicy(`${policy(upstream.url)}# Changed.`);
  const [{ version, hash }] = (await gateway.admin.must("GET", "/policy/versions")).items;
  expect(await posted()).toMatchObject([
    { type: "policy.changed", data: { version, policy_hash: hash, by: "admin" } },
  ]);
  expect(await posted("/usual")).toEqual([]);
});

test("a flood of blocks is five messages and a summary, which outlives a crash and hides no other agent's", async () => {
  const { agent, gateway } = world;
  const others = await Promise.all([1, 2, 3, 4].map(() => gateway.agent()));
  await Promise.all(Array.from({ length: 40 }, () => close()));
  await posted();
  await gateway.restart();
  await Promise.all([close(), ...others.map(close)]);
  expect((await posted()).map(({ data }) => data.agent).sort()).toEqual(
    [...Array(5).fill(agent.id), ...others.map(({ id }) => id)].sort(),
  );
  // The restart has set the clock back.
  await gateway.advanceClock(60 * MINUTE);
  expect((await posted()).slice(9)).toMatchObject([
    { type: "summary", data: { event: "call.blocked", count: 36, counts: [{ name: agent.id, count: 36 }] } },
  ]);
  expect(await slackTexts()).toContain("Not sent: 36 × call.blocked");
  expect(await posted("/usual")).toEqual([]);
});

test("refusals that the ledger has only counted are in the summaries too", async () => {
  for (let round = 0; round < 30; round++) await Promise.all(Array.from({ length: 40 }, () => close()));
  await aMinuteLater();
  const messages = await aMinuteLater();
  expect(messages.reduce((sum, { data }) => sum + (data.count ?? 1), 0)).toBe(1200);
  expect(messages.length).toBeLessThan(20);
});
