import { afterAll, beforeEach, expect, test } from "vitest";
import { factsPolicy, serveData } from "../../kernel/facts/support.ts";
import { usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";
import { delivered } from "./delivered.ts";
import { HOOK_KEY } from "./receivers.ts";

const hooks = await startUpstream();
afterAll(() => hooks.close());

const more = `notifications:
  public_url: https://gate.acme.example
  receivers:
    - { id: all, type: webhook, url: "${hooks.url}/all", secret: UPSTREAM_HOOK }
    - { id: doubts, type: webhook, url: "${hooks.url}/doubts", secret: UPSTREAM_HOOK, events: [outcome.unknown] }
    - { id: bot, type: agent, agent: bot, url: "${hooks.url}/bot", secret: UPSTREAM_HOOK }
    - { id: chat, type: slack, url_secret: UPSTREAM_SLACK }`;
const vars = { UPSTREAM_HOOK: `whsec_${HOOK_KEY.toString("base64")}`, UPSTREAM_SLACK: `${hooks.url}/slack` };
const world = usePayments((url) => factsPolicy(url, { more }), { vars });
let data = {};

beforeEach(() => {
  hooks.reset();
  data = serveData(world.upstream, {
    "/pay/charges/ch_1": { amount: 9000, currency: "usd", customer: "cus_private" },
  });
});

const posted = (path) => delivered(world.gateway, hooks, path);
const slackTexts = async () =>
  (await posted("/slack")).map(({ blocks }) => blocks[1].fields.map(({ text }) => text));

const MARKS = {
  "countersign-run": "on-approval",
  "countersign-intent": "ticket-7",
  "countersign-reason": "Broken",
};
const refund = (agent, headers) => agent.send("/proxy/pay/refunds", { json: { charge: "ch_1" }, headers });
const collect = (agent, id) => agent.api("GET", `/actions/${id}/reply`, undefined, { prefer: "wait=20" });

async function runOnApproval(agent = world.agent) {
  const { action_id } = (await refund(agent, MARKS)).json.error;
  await world.finance.approve(action_id);
  return { id: action_id, reply: await collect(agent, action_id) };
}

test("a run is told once with its outcome, however often its reply is collected, and to its agent without facts", async () => {
  const bot = await world.gateway.agent(["support"], { id: "bot" });
  const { id, reply } = await runOnApproval(bot);
  await collect(bot, id);
  const data = {
    intent: "ticket-7",
    reason: "Broken",
    currency: "USD",
    money: "$90.00",
    run: "on_approval",
    summary: "Refund to cus_private",
  };
  const outcome = {
    execution_status: "succeeded",
    receipt_id: reply.receiptId,
    upstream_status: 200,
    ran: true,
  };
  expect(await posted("/all")).toMatchObject([
    { type: "action.pending", data },
    { type: "action.approved", data },
    { type: "action.executed", data: { ...data, outcome } },
  ]);
  expect(await posted("/bot")).toMatchObject([
    { type: "action.approved" },
    { type: "action.executed", data: { summary: null, outcome } },
  ]);
  expect(JSON.stringify(await posted("/bot"))).not.toContain("cus_private");
  const [pending, , executed] = await slackTexts();
  expect(pending).toEqual(expect.arrayContaining(["Amount: $90.00", "Runs: by itself once it is approved"]));
  expect(executed[0]).toBe(`Outcome: The call was sent and succeeded (receipt ${reply.receiptId}).`);
});

test.each([
  [402, false, /failed: the upstream answered 402/, []],
  [500, null, /may have run/, [{ data: { money: "$90.00" } }]],
])("a run that gets a %s is told as what it was", async (status, ran, text, doubts) => {
  data["/pay/refunds"] = (response) => response.writeHead(status).end("{}");
  await runOnApproval();
  expect((await posted("/all")).at(-1).data.outcome).toMatchObject({
    ran,
    text: expect.stringMatching(text),
  });
  expect(await posted("/doubts")).toMatchObject(doubts);
});

test("a withdrawal is told once, with who and why, and one that is refused is not", async () => {
  const { finance, gateway } = world;
  const { action_id } = (await refund(world.agent)).json.error;
  await finance.approve(action_id);
  for (const person of [await gateway.person(["finance"]), finance, finance])
    await person.api("POST", `/actions/${action_id}/withdraw`, { comment: "Wrong customer" });
  expect(await posted("/all")).toMatchObject([
    { type: "action.pending" },
    { type: "action.approved", data: { decided_by: [finance.id] } },
    { type: "action.withdrawn", data: { decided_by: [finance.id], comment: "Wrong customer" } },
  ]);
  expect((await slackTexts()).at(-1)).toContain(`Withdrawn by: ${finance.id}`);
});
