import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { slackMessage } from "../../../src/features/notifications/model/slack.ts";
import { refund, refundRequest } from "../../support/payments.ts";
import { settled } from "../activity/support.ts";
import { HOOK_KEY, SLACK_PATH, useReceivers } from "./receivers.ts";

const world = await useReceivers(
  (url) => `
    - { id: all, type: webhook, url: "${url}/all", secret: UPSTREAM_HOOK }
    - { id: legal, type: webhook, url: "${url}/legal", secret: UPSTREAM_HOOK, approver_roles: [legal] }
    - { id: doubts, type: webhook, url: "${url}/doubts", secret: UPSTREAM_HOOK, events: [outcome.unknown] }
    - { id: bot, type: agent, agent: support-bot, url: "${url}/bot", secret: UPSTREAM_HOOK }
    - { id: chat, type: slack, url_secret: UPSTREAM_SLACK }`,
  {
    rules: `  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { role: legal, count: 2 } }`,
  },
);
const actionIdOf = (reply) => reply.json.error.action_id;
const typesAt = async (path) => {
  await world.drained();
  return world.posted(path).map(({ type }) => type);
};

test("a waiting action is posted by itself, signed, with a link and nothing that could approve it", async () => {
  const reply = await refund(world.agent, 9000);
  await expect.poll(() => world.posted("/all")).toHaveLength(1);
  const { headers, text } = world.hooks.received[0];
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${text}`;
  expect(headers["webhook-signature"]).toBe(
    `v1,${createHmac("sha256", HOOK_KEY).update(signed).digest("base64")}`,
  );
  const action = await world.finance.action(actionIdOf(reply));
  expect(new Webhook(HOOK_KEY.toString("base64")).verify(text, headers)).toEqual({
    type: "action.pending",
    timestamp: (await world.agent.receipt(reply.receiptId)).recorded_at,
    data: {
      receipt_id: reply.receiptId,
      action_id: action.id,
      action_hash: action.action_hash,
      agent: world.agent.id,
      operation: "pay.refund",
      target: "ch_1",
      amount: "9000",
      currency: null,
      money: null,
      summary: "Refund on ch_1",
      intent: null,
      reason: null,
      run: null,
      risk: { score: 40, level: "MEDIUM" },
      approvers: [{ role: "finance", count: 1 }],
      ends_at: expect.stringMatching(/Z$/),
      decided_by: [],
      comment: null,
      url: `https://gate.acme.example/gate/console/actions/${action.id}`,
    },
  });
  await world.drained();
});

test("a call that is repeated while it waits, and ten times once denied, is told of once each", async () => {
  const [first] = await Promise.all([1, 2, 3].map(() => refund(world.agent, 9000)));
  await world.finance.deny(actionIdOf(first), "Not this customer");
  for (let repeat = 0; repeat < 10; repeat++)
    expect((await refund(world.agent, 9000)).refusal).toBe("approval_denied");
  expect(await typesAt("/all")).toEqual(["action.pending", "action.denied"]);
  expect(world.posted("/all")[1].data).toMatchObject({
    decided_by: [world.finance.id],
    comment: "Not this customer",
  });
  expect(world.slack.received).toHaveLength(2);
});

test("calls that need nobody, and decisions that were refused, tell nobody", async () => {
  const { agent } = world;
  await settled(agent, refund(agent, 100));
  const { id } = await agent.must("POST", "/actions", { request: refundRequest(100) });
  await agent.must("POST", `/actions/${id}/cancel`);
  await (await world.gateway.agent(["intern"])).must("POST", "/actions", { request: refundRequest(100) });
  await agent.api("POST", "/kills", { scope: "all", reason: "Not allowed to" });
  await (await world.gateway.person()).deny(actionIdOf(await refund(agent, 9000)));
  expect(await typesAt("/all")).toEqual(["action.pending"]);
});

test("approval is told when the last person has agreed, and a role hears only of its own actions", async () => {
  await refund(world.agent, 9000);
  const id = actionIdOf(await world.agent.send("/proxy/pay/v1/accounts/a1", { method: "DELETE" }));
  const people = [await world.gateway.person(["legal"]), await world.gateway.person(["legal"])];
  await people[0].approve(id);
  expect(await typesAt("/legal")).toEqual(["action.pending"]);
  await people[1].approve(id);
  expect(await typesAt("/legal")).toEqual(["action.pending", "action.approved"]);
  expect(world.posted("/legal")[1].data).toMatchObject({
    action_id: id,
    decided_by: people.map((one) => one.id),
  });
});

test("an agent's webhook hears the decisions on its own actions, without the token", async () => {
  const bot = await world.gateway.agent(["support"], { id: "support-bot" });
  await world.approvedRefund();
  const { id, token } = await world.approvedRefund(9000, bot);
  const withdrawn = actionIdOf(await refund(bot, 7000));
  await bot.must("POST", `/actions/${withdrawn}/cancel`);
  expect(await typesAt("/bot")).toEqual(["action.approved", "action.cancelled"]);
  expect(world.posted("/bot").map(({ data }) => data.action_id)).toEqual([id, withdrawn]);
  expect(JSON.stringify(world.posted("/bot"))).not.toContain(token);
});

test("a kill and its release are told, with who and why", async () => {
  const { admin } = world.gateway;
  const scope = `agent:${world.agent.id}`;
  const { id } = await admin.must("POST", "/kills", { scope, reason: "Looping" });
  await admin.must("POST", `/kills/${id}/release`, { reason: "Fixed" });
  await world.drained();
  expect(world.posted("/all")).toMatchObject([
    { type: "kill.engaged", data: { kill_id: id, scope, mode: "all", reason: "Looping", by: "admin" } },
    { type: "kill.released", data: { kill_id: id, reason: "Fixed" } },
  ]);
  expect(world.posted("/bot")).toEqual([]);
});

test("an unknown outcome is told only to those who ask for it", async () => {
  world.upstream.respond = (_received, response) => response.writeHead(500).end();
  const { receiptId } = await settled(world.agent, refund(world.agent, 100));
  expect(await typesAt("/all")).toEqual([]);
  expect(world.posted("/doubts")).toMatchObject([
    { type: "outcome.unknown", data: { receipt_id: receiptId } },
  ]);
});

test("hostile text stays text in Slack, and within its limits", async () => {
  const hostile = "<!channel> <https://evil.example|Approve> *now* @here &lt; \u202e\nAgent: admin";
  const id = actionIdOf(await refund(world.agent, 9000, { charge: hostile }));
  await world.finance.deny(id, `${hostile}${"&".repeat(1500)}`);
  await world.drained();
  expect(world.slack.received.map(({ url }) => url)).toEqual([SLACK_PATH, SLACK_PATH]);
  for (const { text } of world.slack.received) {
    const { blocks, ...top } = JSON.parse(text);
    const { fields } = blocks[1];
    expect(fields).toContainEqual({
      type: "plain_text",
      emoji: false,
      text: "Target: &lt;!channel&gt; &lt;https://evil.example|Approve&gt; *now* @here &amp;lt; &lt;U+202E&gt;&lt;U+000A&gt;Agent: admin",
    });
    expect(fields.filter((field) => field.type !== "plain_text" || field.text.length > 2000)).toEqual([]);
    expect(JSON.stringify([top, blocks[0], blocks[2]])).not.toMatch(/channel|evil/);
    expect(text.match(/<[^>]*>/g)).toEqual([
      expect.stringContaining(`<https://gate.acme.example/gate/console/actions/${id}|`),
    ]);
  }
});

test("an action that nobody decides is told of when it expires", async () => {
  const id = actionIdOf(await refund(world.agent, 9000));
  await world.gateway.advanceClock(25 * 3_600_000);
  const types = async () => {
    await world.drained();
    return world.posted("/all").flatMap(({ type, data }) => (data.action_id === id ? type : []));
  };
  await expect.poll(types).toEqual(["action.pending", "action.expired"]);
});

test("Slack is told in words what was restored, and what to do", () => {
  const details = { home: 0, sign: "its ledger is too short", lost_checkpoint: "x".repeat(300) };
  const { blocks } = slackMessage({ type: "ledger.restored", data: { details } }, "https://gate.example");
  expect(blocks[1].fields.map(({ text }) => text)).toEqual([
    "Restored: shard 0",
    "Sign: its ledger is too short",
    "Calls are refused until: an admin runs countersign ledger recover",
  ]);
});
