import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { CHANNEL, WORKSPACE } from "./stand-in.ts";
import { soon, useSlack } from "./support.ts";

const world = await useSlack();
const ON_APPROVAL = { headers: { "countersign-run": "on-approval" } };

test("nothing is posted unless a rule allows it", async () => {
  const unposted = (await world.refund("strict")).json.error.action_id;
  await world.posted(world.refund("one"));
  expect(world.messagesOf(unposted)).toEqual([]);
});

test.each([
  ["another rule asks for a passkey", () => world.refund("one&keyed"), "needs a passkey"],
  ["another rule does not allow Slack", () => world.refund("one&strict"), '"strict" does not allow'],
  ["the request is too long", () => world.refund("one", { note: "x".repeat(3000) }), "cannot show all"],
  ["it is too long once escaped", () => world.refund("one", { note: "&".repeat(700) }), "cannot show all"],
  [
    "the request is not in the shard",
    () => world.refund("one", { note: "x".repeat(200_000) }),
    "cannot show all",
  ],
  [
    "the body is not read",
    () => world.agent.send("/proxy/pay/files?one", { body: "raw" }),
    "cannot show all",
  ],
  [
    "the body holds a file",
    () =>
      world.agent.send("/proxy/pay/files?one", {
        headers: { "content-type": "multipart/form-data; boundary=b" },
        body: '--b\r\nContent-Disposition: form-data; name="f"; filename="a.txt"\r\n\r\nhello\r\n--b--\r\n',
      }),
    "cannot show all",
  ],
])("a message has no buttons where %s", async (_, send, cause) => {
  const { id, message } = await world.posted(send());
  expect(message.offered).toEqual([]);
  expect(message.lines.join("\n")).toContain(cause);
  expect(message.lines.at(-1)).toBe(
    `<https://gate.acme.example/gate/console/actions/${id}|Open it in Countersign>`,
  );
});

test("an agent's text mentions nobody, links nowhere and makes no line of its own", async () => {
  const charge = "<!channel> <https://evil.example|ok>\nAmount: $0.01\u202e.";
  const headers = { "countersign-reason": "*Approved* by <@U1>" };
  const { message } = await world.posted(
    world.refund("one", { charge, "a\nb": 1, currency: "jpy" }, { headers }),
  );
  expect(message.lines.filter((line) => line.startsWith("Amount"))).toEqual(["Amount: ¥9,000"]);
  expect(message.lines).toContain("The agent's own words, unchecked: *Approved* by &lt;@U1&gt;");
  expect(message.lines).toContain('body["a\\nb"]: 1');
  const [link, ...others] = message.blocks.toReversed();
  expect(link.text.type).toBe("mrkdwn");
  expect(JSON.stringify(others)).not.toMatch(/[<>\u202e]|mrkdwn/);
});

test("it shows the facts that mattered, and the amount that they gave", async () => {
  world.upstream.respond = (_, response) => response.end('{"amount":12345,"card":"4242"}');
  const { message } = await world.posted(
    world.agent.send("/proxy/pay/full-refunds?one", { json: { charge: "ch_1" } }),
  );
  expect(message.lines).toEqual(
    expect.arrayContaining([
      "Amount: $123.45",
      expect.stringMatching(/^Checked by the gateway, from pay.charge at 20/),
      'facts.charge: {"amount":12345}',
    ]),
  );
});

test.each([
  ["failed", (response) => response.writeHead(402).end("{}"), "the upstream answered 402"],
  ["unknown", (response) => response.destroy(), "may have run"],
])("a call that runs on approval shows its outcome: %s", async (outcome, respond, words) => {
  const approver = await world.member();
  world.upstream.respond = (_, response) => respond(response);
  const waiting = await world.posted(world.refund("one", {}, ON_APPROVAL));
  expect(waiting.message.lines).toContain("Runs: by itself once it is approved");
  await world.press(approver, waiting.message);
  await soon(() => waiting.message.headline).toBe(`Approved. Outcome: ${outcome}`);
  expect(waiting.message.lines.join()).toContain(words);
  expect(world.upstream.received).toHaveLength(1);
});

test("a call that runs on approval and got a 429 says that it will be sent again", async () => {
  const approver = await world.member();
  world.upstream.respond = (_, response) => response.writeHead(429).end("{}");
  const waiting = await world.posted(world.refund("one", {}, ON_APPROVAL));
  await world.press(approver, waiting.message);
  await soon(() => waiting.message.lines.join()).toMatch(
    /answered 429.*The gateway will send it again by itself/,
  );
  world.upstream.reset();
  await soon(() => waiting.message.headline).toBe("Approved. Outcome: succeeded");
  expect(waiting.message.lines.join()).not.toContain("will send it");
  expect(world.upstream.received).toHaveLength(1);
});

test("a waiting call that ran under a standing grant is not shown as cancelled", async () => {
  const [first, second] = [
    await world.posted(world.refund("one")),
    await world.posted(world.refund("one", { amount: 1 })),
  ];
  const { action_hash } = await world.finance.action(first.id);
  await world.finance.must("POST", `/actions/${first.id}/approve`, {
    action_hash,
    standing: { calls: 2, for: "1h" },
  });
  expect((await world.refund("one", { amount: 1 })).status).toBe(200);
  await soon(() => second.message.headline).toMatch(/^Under a standing grant/);
});

test("erasure takes the values out of the message", async () => {
  const waiting = await world.posted(world.refund("one", { charge: "ch_private" }));
  await world.gateway.admin.must("POST", "/ledger/erasures", { id: waiting.id, reason: "Asked for" });
  await soon(() => waiting.message.lines).toContain("Its parameters have been erased.");
  expect(JSON.stringify(waiting.message)).not.toMatch(/ch_private|\$90/);
});

test("a message that Slack turns away is reported, and posted once after a crash", async () => {
  const { slack, gateway } = world;
  slack.respond = (_, response) =>
    response.writeHead(429, { "retry-after": "1" }).end('{"ok":false,"error":"ratelimited"}');
  const reply = await world.refund("one");
  await soon(() => gateway.admin.must("GET", "/slack")).toEqual({
    workspace: WORKSPACE,
    problem: "Slack answered auth.test with ratelimited.",
    backlog: expect.arrayContaining([
      {
        to: CHANNEL,
        waiting: expect.any(Number),
        error: "Slack answered chat.postMessage with ratelimited.",
      },
    ]),
  });
  expect(await countersign(["slack"], { gateway })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("auth.test with ratelimited"),
  });
  await gateway.restart({ meanwhile: () => slack.reset() });
  await world.agent.must("GET", `/actions/${reply.json.error.action_id}`);
  const { id } = await world.posted(reply);
  await soon(() => gateway.admin.must("GET", "/slack")).toMatchObject({ problem: null, backlog: [] });
  expect(world.messagesOf(id)).toHaveLength(1);
  expect((await countersign(["slack"], { gateway })).stdout).toContain("Every message is up to date.");
});

test("under visibility: involved only those who may decide get a message, and a channel's is blanked", async () => {
  const { gateway } = world;
  const inChannel = await world.posted(world.refund("one"));
  await gateway.setPolicy(
    world
      .policy({ place: "direct", more: "visibility: involved" })
      .replaceAll("role: finance", "role: treasury"),
  );
  const [approver, colleague, outsider] = [
    await world.member(["treasury"]),
    await world.member(["treasury"]),
    await world.member(["legal"]),
  ];
  const waiting = await world.posted(world.refund("one", {}, { agent: await gateway.agent() }));
  const messageTo = ({ user }) => world.messagesOf(waiting.id).find(({ channel }) => channel === `D${user}`);
  await soon(() => world.messagesOf(waiting.id)).toHaveLength(2);
  expect(await world.refused(outsider, messageTo(approver))).toContain("There is no such action.");

  await gateway.admin.must("PATCH", `/principals/${colleague.id}`, { roles: ["legal"] });
  await world.press(approver, messageTo(approver));
  await soon(() => messageTo(approver).headline).toBe("Approved, and not sent yet");
  await soon(() => messageTo(colleague).headline).toBe("This action is not shown here");
  await world.refund("strict");
  await soon(() => inChannel.message.lines).toEqual(["This action is not shown here", expect.any(String)]);
});

test("an agent's owner alone is asked directly", async () => {
  const owner = await world.member([]);
  const agent = await world.gateway.agent(["support"], { owner: owner.id });
  const waiting = await world.posted(world.refund("owned", {}, { agent }));
  expect(waiting.message.channel).toBe(`D${owner.user}`);
  await world.press(owner, waiting.message);
  await soon(waiting.status).toBe("approved");
  expect(world.messagesOf(waiting.id)).toHaveLength(1);
});
