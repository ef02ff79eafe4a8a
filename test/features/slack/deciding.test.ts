import { join } from "node:path";
import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { BOT_TOKEN, CHANNEL, SIGNING_SECRET, WORKSPACE } from "./stand-in.ts";
import { soon, useSlack } from "./support.ts";

const world = await useSlack();
const withButton = (message, change) => ({
  ...message,
  buttons: message.buttons.map((one) => ({
    ...one,
    value: JSON.stringify({ ...JSON.parse(one.value), ...change }),
  })),
});

test("a press approves exactly that call once, and the message follows it to its outcome", async () => {
  const approver = await world.member();
  const waiting = await world.posted(world.refund("one"));
  expect(waiting.message).toMatchObject({
    channel: CHANNEL,
    headline: "Waiting for approval",
    offered: ["Approve", "Deny"],
  });
  expect(waiting.message.lines).toEqual(
    expect.arrayContaining(["Amount: $90.00", 'body.charge: "ch_1"', "body.amount: 9000"]),
  );

  await world.press(approver, waiting.message);
  await soon(() => waiting.message).toMatchObject({ headline: "Approved, and not sent yet", offered: [] });
  expect(waiting.message.lines).toContain(`Approved by ${approver.id}.`);
  expect(world.upstream.received).toEqual([]);
  expect((await world.refund("one")).status).toBe(200);
  await soon(() => waiting.message.headline).toBe("Approved. Outcome: succeeded");
  expect(world.upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual([9000]);
  expect(world.messagesOf(waiting.id)).toHaveLength(1);

  const { receipts } = await world.gateway.ledger();
  expect(receipts.find(({ operation }) => operation === "gate.action.approve")).toMatchObject({
    requester: approver.id,
    action_id: waiting.id,
    details: { via: { slack: { workspace: WORKSPACE, user: approver.user } } },
  });
  expect(
    world.gateway.logs.filter((line) => line.includes(BOT_TOKEN) || line.includes(SIGNING_SECRET)),
  ).toEqual([]);
});

test("a denial answers the agent, and a later press on the old message changes nothing", async () => {
  const [first, second] = [await world.member(), await world.member()];
  const waiting = await world.posted(world.refund("one"));
  const { message } = waiting;
  await world.press(first, message, "Deny");
  await soon(() => waiting.message).toMatchObject({ headline: "Denied", offered: [] });
  expect(await world.refused(second, message)).toContain("The action is denied.");
  expect((await world.refund("one")).refusal).toBe("approval_denied");
  expect(world.upstream.received).toEqual([]);
});

test("two seats take two people, in Slack or elsewhere", async () => {
  const approver = await world.member();
  const waiting = await world.posted(world.refund("pair"));
  await world.press(approver, waiting.message);
  await soon(() => waiting.message.lines.join()).toContain("It needs 1 person with the role finance");
  expect(await world.refused(approver, waiting.message)).toContain("recorded already");
  expect(await waiting.status()).toBe("pending");
  await world.finance.approve(waiting.id, "Checked");
  await soon(() => waiting.message.lines).toContain(`Approved by ${world.finance.id}: Checked`);
  expect(await waiting.status()).toBe("approved");
});

test("another role and the agent's owner are refused, with a receipt", async () => {
  const [lawyer, owner] = [await world.member(["legal"]), await world.member()];
  const agent = await world.gateway.agent(["support"], { owner: owner.id });
  const waiting = await world.posted(world.refund("one", {}, { agent }));
  expect(await world.refused(lawyer, waiting.message)).toContain("1 person with the role finance");
  expect(await world.refused(lawyer, waiting.message, "Deny")).toContain("1 person with the role finance");
  expect(await world.refused(owner, waiting.message)).toContain("The agent's owner does not count.");
  expect(await waiting.status()).toBe("pending");
  const { receipts } = await world.gateway.ledger();
  expect(receipts.filter(({ requester }) => requester === lawyer.id).map(({ refusal }) => refusal)).toEqual([
    "forbidden",
    "forbidden",
  ]);
});

test("only a full member with an active person's confirmed address is that person", async () => {
  const waiting = await world.posted(world.refund("one"));
  for (const [account, cause] of [
    [{ team_id: "T0OTHER" }, "Only a full member"],
    [{ is_stranger: true }, "Only a full member"],
    [{ is_restricted: true }, "Only a full member"],
    [{ is_bot: true }, "Only a full member"],
    [{ deleted: true }, "Only a full member"],
    [{ is_email_confirmed: false }, "no confirmed email"],
    [{ profile: { email: "nobody@acme.example" } }, "No active person"],
  ])
    expect(await world.refused(await world.member(["finance"], account), waiting.message)).toContain(cause);
  const leaver = await world.member();
  await world.gateway.admin.must("DELETE", `/principals/${leaver.id}`);
  expect(await world.refused(leaver, waiting.message)).toContain("No active person");
  expect(await waiting.status()).toBe("pending");
});

test("a request that Slack did not sign just now is refused, and asks nothing of Slack or a shard", async () => {
  const [approver, other] = [await world.member(), await world.member(["legal"])];
  const waiting = await world.posted(world.refund("one"));
  const { slack, gateway } = world;
  const press = slack.pressOf(approver.user, waiting.message, "Approve");
  await gateway.takeAsked();
  const replies = await Promise.all([
    slack.deliver(gateway.url, press, { secret: "another" }),
    slack.deliver(gateway.url, press, { at: Date.now() - 600_000 }),
    slack.deliver(gateway.url, press, { at: Date.now() + 600_000 }),
    slack.deliver(gateway.url, slack.pressOf(other.user, waiting.message, "Approve"), { sent: press }),
    approver.send("/gate/slack/interactions", {
      body: `payload=${encodeURIComponent(JSON.stringify(press))}`,
    }),
  ]);
  expect(replies.map(({ status }) => status)).toEqual([401, 401, 401, 401, 401]);
  expect((await gateway.takeAsked()).filter((asked) => asked.startsWith("shard"))).toEqual([]);
  expect(slack.received.filter(({ url }) => url.includes("users.info"))).toEqual([]);
  expect((await slack.deliver(gateway.url, { type: "shortcut" })).refusal).toBe("bad_request");
  expect(await waiting.status()).toBe("pending");
});

test("a button is good for its own action's hash, in the gateway's own message", async () => {
  const approver = await world.member();
  const [small, large] = [
    await world.posted(world.refund("one")),
    await world.posted(world.refund("one", { amount: 900_000 })),
  ];
  const { action_hash: hash } = await approver.action(large.id);
  expect(await world.refused(approver, withButton(small.message, { hash }))).toContain(
    "not this action's hash",
  );
  for (const label of ["Approve", "Deny"])
    expect(await world.refused(approver, withButton(small.message, { id: large.id, hash }), label)).toContain(
      "does not know this message",
    );
  expect([await small.status(), await large.status()]).toEqual(["pending", "pending"]);
});

test("a press from before a withdrawal does not approve again, and a new one does", async () => {
  const approver = await world.member();
  const waiting = await world.posted(world.refund("one"));
  const { message } = waiting;
  await world.press(approver, message);
  await soon(() => waiting.message.offered).toEqual([]);
  await approver.must("POST", `/actions/${waiting.id}/withdraw`, {});
  expect(await world.refused(approver, message)).toContain("An approval was withdrawn");
  await soon(() => waiting.message.offered).toEqual(["Approve", "Deny"]);
  await world.press(approver, waiting.message);
  await soon(waiting.status).toBe("approved");
});

test("a blocked review leaves only Deny, and an Approve is refused all the same", async () => {
  const approver = await world.member();
  const waiting = await world.posted(world.refund("reviewed"));
  expect(waiting.message.offered).toEqual(["Deny"]);
  const buttons = waiting.message.buttons.map((one) => ({ ...one, action_id: "approve" }));
  expect(await world.refused(approver, { ...waiting.message, buttons }, "Deny")).toContain(
    "review is BLOCKED",
  );
});

test("a request that a reviewer refutes can be approved only where the refutation is shown", async () => {
  const { gateway } = world;
  const approver = await world.member();
  const waiting = await world.posted(world.refund("one"));
  const { message } = waiting;
  const keyFile = ["--key-file", join(gateway.dir, "watcher.json")];
  await countersign(["verifier", "add", "watcher", ...keyFile], { gateway });
  await countersign(["verifier", "refute", waiting.id, ...keyFile, "-m", "Refunded last week."]);
  await soon(() => waiting.message.offered).toEqual(["Deny"]);
  expect(await world.refused(approver, message)).toContain("A reviewer has refuted this request.");
  expect((await approver.approve(waiting.id)).json.status).toBe("approved");
});

test("a kill stops an approval, and the message says so", async () => {
  const approver = await world.member();
  const waiting = await world.posted(world.refund("one"));
  const { message } = waiting;
  await world.gateway.admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "A drill" });
  expect(await world.refused(approver, message)).toMatch(/not recorded.*kill/i);
  await soon(() => waiting.message.offered).not.toContain("Approve");
  expect(await waiting.status()).not.toBe("approved");
});

test.for([
  [
    "takes Slack away",
    `, slack: ${CHANNEL}, standing: { calls: 5, for: 1h }`,
    "",
    "does not allow deciding in Slack",
  ],
  ["asks for a passkey", `slack: ${CHANNEL}, standing: { calls: 5, for: 1h }`, "passkey: true", "passkey"],
  ["adds a rule", "has(query.strict)", "has(query.one)", '"strict" does not allow'],
])(
  "a button that was posted before the policy %s is refused",
  async ([, from, to, cause], { onTestFinished }) => {
    const approver = await world.member();
    const waiting = await world.posted(world.refund("one"));
    const { message } = waiting;
    onTestFinished(() => world.gateway.setPolicy(world.policy()));
    await world.gateway.setPolicy(world.policy().replace(from, to));
    for (const label of ["Approve", "Deny"])
      expect(await world.refused(approver, message, label)).toContain(cause);
    expect(await waiting.status()).toBe("pending");
  },
);
