import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { refund } from "../../support/payments.ts";
import { failIndex, foundIds, runAlarmJobs, settled, shardOfReceipt } from "../activity/support.ts";
import { SLACK_PATH, useReceivers } from "./receivers.ts";

const MINUTE = 60_000;
const receivers = (url) => `
    - { id: hook, type: webhook, url: "${url}/hook", secret: UPSTREAM_HOOK }
    - { id: chat, type: slack, url_secret: UPSTREAM_SLACK }`;
const world = await useReceivers(receivers);

test("the diff says that renaming a receiver drops its messages", async () => {
  const input = (await world.gateway.admin.api("GET", "/policy")).text.replace("id: chat", "id: talk");
  expect((await countersign(["policy", "diff", "-", "--json"], { ...world, input })).json.notes).toEqual([
    'Receiver "chat" has gone, and the messages that wait for it are dropped.',
  ]);
});

const answering = (status, headers) => (_received, response) => response.writeHead(status, headers).end();
const messageIds = () => world.hooks.received.map(({ headers }) => headers["webhook-id"]);
const hold = (amount = 9000) => refund(world.agent, amount);
const outbox = ({ receiptId }) =>
  world.gateway.runSql(
    shardOfReceipt(receiptId),
    "SELECT * FROM outbox WHERE receiver = 'hook' ORDER BY serial",
  );

/** Runs the alarm jobs until the first message of a call's shard has failed that often. */
async function tried(reply, tries) {
  const read = async () => {
    await world.gateway.runAlarm(shardOfReceipt(reply.receiptId));
    return (await outbox(reply))[0]?.tries;
  };
  await expect.poll(read).toBe(tries);
}

/** Alarms keep real time, so after this the alarm jobs run only by hand. */
async function recover() {
  world.hooks.respond = answering(204);
  await world.gateway.advanceClock(16 * MINUTE);
  await world.drained();
}

test("a receiver that hangs holds up no call, no other receiver and no search", async () => {
  const hanging = [];
  world.hooks.respond = (_received, response) => hanging.push(response);
  await hold(7000);
  await expect.poll(() => hanging).toHaveLength(1);
  await hold(8000);
  const { receiptId } = await settled(world.agent, hold(100));
  await expect.poll(() => world.slack.received).toHaveLength(2);
  expect(await foundIds(world.gateway, { agent: world.agent.id })).toContain(receiptId);
  expect(hanging.map(({ destroyed }) => destroyed)).toEqual([false]);

  world.hooks.respond = answering(200);
  hanging[0].end();
  await world.drained();
  expect(world.posted("/hook").map(({ data }) => data.amount)).toEqual(["7000", "8000"]);
});

test("while a receiver fails, calls go on, and its backlog outlives a crash and drains under the same ids", async () => {
  world.hooks.respond = answering(503);
  const held = [await hold(7000), await hold(8000), await hold(9000)];
  await tried(held[0], 1);
  await world.finance.approve(held[0].json.error.action_id);
  expect((await settled(world.agent, hold(7000))).status).toBe(200);
  await runAlarmJobs(world.gateway);
  await expect.poll(() => world.slack.received).toHaveLength(5);
  expect(await world.statusOf("hook")).toMatchObject({
    waiting: 5,
    last_failure: { error: "The receiver answered 503." },
  });

  const [firstId] = messageIds();
  await world.gateway.restart();
  world.hooks.reset();
  await recover();
  expect(new Set(messageIds()).size).toBe(5);
  expect(messageIds()).toContain(firstId);
  expect(await world.statusOf("hook")).toMatchObject({ waiting: 0, dropped: 0 });
});

test("notifications go out while D1 fails", async () => {
  const mend = await failIndex(world.gateway);
  await hold();
  await world.drained();
  await mend();
  expect(world.posted("/hook")).toHaveLength(1);
});

test("the wait doubles after each failure, and a message is given up after a day", async () => {
  world.hooks.respond = answering(500);
  const reply = await hold();
  const waits = [];
  for (const tries of [1, 2, 3]) {
    await tried(reply, tries);
    const { last_failure } = await world.statusOf("hook");
    waits.push((await outbox(reply))[0].due_at - Date.parse(last_failure.at));
    await world.gateway.advanceClock(waits.at(-1));
  }
  expect(waits).toEqual([5000, 10_000, 20_000]);
  await world.agent.must("POST", `/actions/${reply.json.error.action_id}/cancel`);
  await runAlarmJobs(world.gateway);
  await world.gateway.runSql(
    shardOfReceipt(reply.receiptId),
    "UPDATE outbox SET created_at = created_at - 86400000",
  );
  await world.gateway.advanceClock(16 * MINUTE);
  await world.drained();
  expect(await world.statusOf("hook")).toMatchObject({ waiting: 0, dropped: 2 });
});

test("a message that a receiver chokes on keeps no other from it", async () => {
  world.hooks.respond = ({ text }, response) => response.writeHead(text.includes('"7000"') ? 500 : 200).end();
  const { delivered } = await world.statusOf("hook");
  await hold(7000);
  await hold(8000);
  const status = async () => {
    await runAlarmJobs(world.gateway);
    return world.statusOf("hook");
  };
  await expect.poll(status).toMatchObject({ waiting: 1, delivered: delivered + 1 });
  await recover();
});

test("Retry-After pauses the whole receiver", async () => {
  world.hooks.respond = answering(429, { "retry-after": "120" });
  await tried(await hold(7000), 1);
  await hold(8000);
  await world.gateway.advanceClock(MINUTE);
  await runAlarmJobs(world.gateway);
  await expect.poll(() => world.slack.received).toHaveLength(2);
  expect(world.hooks.received).toHaveLength(1);
  await recover();
  expect(world.hooks.received).toHaveLength(3);
});

test("a redirect is a failure and is not followed, and a 410 ends the tries", async () => {
  world.hooks.respond = answering(307, { location: `${world.hooks.url}/elsewhere` });
  await tried(await hold(), 1);
  expect((await world.statusOf("hook")).last_failure.error).toContain("redirects are not followed");
  world.hooks.respond = answering(410);
  await world.gateway.advanceClock(MINUTE);
  await world.drained();
  expect(world.hooks.received.map(({ url }) => url)).toEqual(["/hook", "/hook"]);
});

test("a full outbox drops its oldest, and a receiver that leaves the policy takes its backlog along", async () => {
  world.hooks.respond = answering(429, { "retry-after": "600" });
  const first = await hold(7000);
  await tried(first, 1);
  const [oldest] = await outbox(first);
  const { dropped } = await world.statusOf("hook");
  await world.gateway.runSql(
    shardOfReceipt(first.receiptId),
    `WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 4999)
     INSERT INTO outbox SELECT NULL, id || n, receiver, created_at, due_at, 0, '{}' FROM copies, outbox WHERE receiver = 'hook'`,
  );
  await hold(8000);
  await runAlarmJobs(world.gateway);
  const kept = await outbox(first);
  expect([kept.length, kept[0].serial > oldest.serial]).toEqual([5000, true]);
  expect(JSON.parse(kept.at(-1).notice).data.amount).toBe("8000");
  expect((await world.statusOf("hook")).dropped).toBe(dropped + 1);

  await world.setReceivers(() => " []");
  await runAlarmJobs(world.gateway);
  expect(await outbox(first)).toEqual([]);
});

test("a test message says what is wrong, and no secret reaches a reply or the log", async () => {
  await world.setReceivers(
    (url) => `${receivers(url)}
    - { id: unset, type: slack, url_secret: UPSTREAM_MISSING }
    - { id: weak, type: webhook, url: "${url}/weak", secret: UPSTREAM_WEAK }`,
  );
  const errorOf = async (id) => (await world.gateway.admin.must("POST", `/receivers/${id}/test`)).error;
  expect(await errorOf("hook")).toBeNull();
  expect(await errorOf("weak")).toBe(
    "The secret UPSTREAM_WEAK is not set to whsec_ and 24 or more bytes in base64.",
  );
  expect(world.hooks.received.map(({ url }) => url)).toEqual(["/hook"]);
  expect((await world.gateway.admin.api("POST", "/receivers/hok/test")).json.detail).toContain('"hook"');
  expect((await world.finance.api("POST", "/receivers/hook/test")).refusal).toBe("forbidden");
  expect(await countersign(["notifications", "test", "unset"], world)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("UPSTREAM_MISSING is not set"),
  });

  world.slack.respond = (_received, response) => response.destroy();
  await hold();
  await runAlarmJobs(world.gateway);
  await expect.poll(async () => (await world.statusOf("chat")).waiting).toBe(1);
  const { stdout } = await countersign(["notifications"], world);
  expect(stdout).toMatch(/^chat +1 .* could not be reached/m);
  expect([stdout, ...world.gateway.logs].join("\n")).not.toMatch(new RegExp(`${SLACK_PATH}|hunter2`));
});
