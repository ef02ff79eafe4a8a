// A server's own tasks, which pass through the gateway.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startUpstream } from "../../../support/upstream.ts";
import { sure, textOf, underKill } from "./support/clients.ts";
import { confirmation, SHOP_SECRET, said, shopPolicy, useShop } from "./support/shop.ts";
import { sentReceipts, startTask } from "./support/tasks.ts";
import { taskRequest } from "./support/wire.ts";

const world = useShop(shopPolicy, { hasPayout: true });
const METHODS = ["tasks/get", "tasks/update", "tasks/cancel"];

async function payout() {
  return { ...(await startTask(world, "payout", 100)), server: world.shop.tasks.at(-1) };
}

const outcomes = async () => (await sentReceipts(world)).map(({ execution_status }) => execution_status);

test.each([
  ["a result", "completed", "succeeded", (server) => server.complete(said("Paid."))],
  ["a tool error", "completed", "failed", (server) => server.complete({ ...said("No."), isError: true })],
  ["a protocol error", "failed", "failed", (server) => server.fail({ code: -32603, message: "It broke." })],
  ["a cancellation", "cancelled", "unknown", (_, task) => task.cancel()],
])("a task that ends in %s is %s, and its one receipt says %s", async (_name, status, outcome, end) => {
  const task = await payout();
  expect([(await task.get()).status, await outcomes()]).toEqual(["working", []]);
  await end(task.server, task);
  expect([await task.ended(), await task.get()]).toMatchObject(
    Array(2).fill({ taskId: task.taskId, status }),
  );
  expect(await sentReceipts(world)).toMatchObject([
    {
      operation: "shop.payout",
      execution_status: outcome,
      upstream_status: 200,
      verification_status: outcome === "succeeded" ? "verified" : outcome,
    },
  ]);
});

test("its questions and their answers pass, under the server's own id", async () => {
  const task = await payout();
  const asked = task.server.requireInput({ confirm: confirmation });
  expect((await task.get()).inputRequests).toEqual({ confirm: confirmation });
  await task.update({ confirm: sure() });
  expect(await asked).toEqual({ confirm: sure() });
  expect(world.shop.received.at(-1).headers["mcp-name"]).toBe(task.server.taskId);
});

test("the server's credential is masked in a task's result", async () => {
  const task = await payout();
  await task.server.complete(said(`Paid with ${SHOP_SECRET}.`));
  expect(textOf((await task.ended()).result)).toMatch(/^Paid with \*+\.$/);
});

test("the server never hears of a task from another agent, under its raw id, or under two ids", async () => {
  const { taskId, server } = await payout();
  const other = await world.gateway.agent();
  world.shop.received.length = 0;
  for (const method of METHODS)
    for (const [agent, params] of [
      [other, { taskId }],
      [other, { taskId: server.taskId }],
      [world.agent, { taskId: server.taskId }],
      [world.agent, { taskId, taskID: "another" }],
    ])
      expect((await taskRequest(agent, "shop", method, params)).message.error.code).toBe(-32602);
  expect(world.shop.received).toEqual([]);
});

test("a kill counts the task as in flight, stops polls and answers, and lets it be cancelled", async () => {
  const task = await payout();
  await task.get();
  world.shop.received.length = 0;
  const kill = await world.gateway.admin.must("POST", "/kills", {
    scope: `agent:${world.agent.id}`,
    reason: "A drill.",
  });
  expect(kill.in_flight).toBe(1);
  await expect(task.get()).rejects.toThrow("A drill.");
  await expect(task.update({ confirm: sure() })).rejects.toThrow("A drill.");
  expect(world.shop.received).toEqual([]);
  await task.cancel();
  expect(task.server.signal.aborted).toBe(true);
});

test("a kill of writes stops answers, and lets the task be read", async () => {
  const task = await payout();
  await underKill(world.gateway, { scope: `agent:${world.agent.id}`, mode: "writes" }, async () => {
    await expect(task.update({ confirm: sure() })).rejects.toThrow("A drill.");
    expect([(await task.get()).status, world.shop.sent("tasks/update")]).toEqual(["working", []]);
  });
});

test("a task that ends before the shard has heard of its start still gets its outcome", async () => {
  await world.gateway.takeAsked();
  await world.gateway.setFaults({ object: "shard", operation: "settle", when: "before", times: 3 });
  const task = await payout();
  const asked = [];
  const settlements = async () => {
    asked.push(...(await world.gateway.takeAsked()));
    return asked.filter((request) => request.endsWith(" settle")).length;
  };
  await expect.poll(settlements).toBeGreaterThanOrEqual(3);
  await task.server.complete(said("Paid."));
  await task.ended();
  await expect.poll(outcomes).toEqual(["succeeded"]);
});

describe("with a server that sends notifications", () => {
  const event = (message) => `data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`;
  const ended = (taskId) => ({
    method: "notifications/tasks",
    params: { taskId, status: "completed", result: said(taskId) },
  });
  const notifier = {};

  beforeAll(async () => {
    // The official server sends none. This one tells every listener of every task that it has.
    const started = await startUpstream(({ text }, response) => {
      const { id, method, params } = JSON.parse(text);
      const messages =
        method === "tools/call"
          ? [{ id, result: { resultType: "task", status: "working", taskId: params.arguments.customer } }]
          : [
              {
                method: "notifications/subscriptions/acknowledged",
                params: { notifications: params.notifications },
              },
              ended("mine"),
              ended("theirs"),
            ];
      response.writeHead(200, { "content-type": "text/event-stream" }).end(messages.map(event).join(""));
    });
    Object.assign(notifier, started);
    await world.gateway.setPolicy(shopPolicy(notifier.url));
  });
  afterAll(async () => {
    notifier.close();
    await world.gateway.setPolicy(shopPolicy(world.shop.url));
  });

  async function start(agent, customer) {
    const reply = await taskRequest(agent, "shop", "tools/call", {
      name: "payout",
      arguments: { customer, cents: 1 },
    });
    return reply.message.result.taskId;
  }

  async function listen(taskIds) {
    const { text } = await taskRequest(world.agent, "shop", "subscriptions/listen", {
      notifications: { taskIds },
    });
    return [...text.matchAll(/^data: (.+)$/gm)].map(([, data]) => JSON.parse(data).params);
  }

  test("a subscription asks for, and hears of, only the agent's own tasks", async () => {
    const [mine, theirs] = [
      await start(world.agent, "mine"),
      await start(await world.gateway.agent(), "theirs"),
    ];
    await world.gateway.ledger();
    const [acknowledged, ...heard] = await listen([mine, theirs, "theirs"]);
    expect(JSON.parse(notifier.received.at(-1).text).params.notifications).toEqual({ taskIds: ["mine"] });
    expect(acknowledged.notifications).toEqual({ taskIds: [mine] });
    expect(heard).toEqual([{ ...ended("mine").params, taskId: mine }]);
    expect(await outcomes()).toEqual(["succeeded"]);
    expect(await listen(undefined)).toHaveLength(1);
  });
});

// It moves the clock, so it comes last.
test("a task that nobody polls is given up on as unknown, and a later poll supersedes that", async () => {
  const task = await payout();
  await task.get();
  // The export waits until the shard has heard that the call became a task.
  expect(await outcomes()).toEqual([]);
  await world.gateway.advanceClock(125_000);
  for (const shard of [0, 1, 2, 3]) await world.gateway.runAlarm(`shard-${shard}`);
  expect(await outcomes()).toEqual(["unknown"]);
  await task.server.complete(said("Paid."));
  await task.ended();
  const [first, second] = await sentReceipts(world);
  expect(second).toMatchObject({
    execution_status: "succeeded",
    supersedes: first.id,
    verification_status: "verified",
  });
});
