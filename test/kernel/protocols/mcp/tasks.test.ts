// The gateway's own tasks, which stand for calls that wait for people.
import { expect, test } from "vitest";
import {
  connectClient,
  NEGOTIATING,
  pendingAction,
  refusalOf,
  sure,
  TAKING_TASKS,
  textOf,
  underKill,
} from "./support/clients.ts";
import { said, shopPolicy, useShop } from "./support/shop.ts";
import { sentReceipts, startTask } from "./support/tasks.ts";
import { taskRequest } from "./support/wire.ts";

const world = useShop(shopPolicy, { hasPayout: true });
const LARGE = { customer: "c_1", cents: 9000 };

async function waiting(name = "issue_credit", upstream = "shop") {
  return { ...(await startTask(world, name, 9000, upstream)), actionId: await pendingAction(world.agent) };
}

async function approved(name) {
  const task = await waiting(name);
  await world.approver.approve(task.actionId);
  return task;
}

const statusOf = (task) => expect.poll(async () => (await task.get()).status);

test("an allowed call gets its result, and no task", async () => {
  const client = await connectClient(world, TAKING_TASKS);
  const { kind, result } = await client.call("issue_credit", { customer: "c_1", cents: 100 });
  expect([kind, textOf(result)]).toEqual(["result", "credit 100"]);
  expect(await sentReceipts(world)).toMatchObject([
    { execution_status: "succeeded", verification_status: "verified" },
  ]);
});

test.each(["shop", "held"])(
  "a waiting call to %s gets a task, runs on approval, and every poll gives its result",
  async (upstream) => {
    const task = await waiting("issue_credit", upstream);
    await task.client.listTools();
    expect(await task.get()).toMatchObject({
      status: "working",
      statusMessage: expect.stringContaining(task.actionId),
    });
    expect([(await world.approver.action(task.actionId)).run, world.shop.ran]).toEqual(["on_approval", []]);
    await world.approver.approve(task.actionId);
    await expect.poll(() => world.shop.ran).toEqual(["credit 9000"]);
    const done = { taskId: task.taskId, status: "completed", result: { structuredContent: { cents: 9000 } } };
    expect([await task.ended(), await task.get()]).toMatchObject([done, done]);
    expect(world.shop.ran).toEqual(["credit 9000"]);
    expect(await sentReceipts(world)).toMatchObject([
      { action_id: task.actionId, execution_status: "succeeded", verification_status: "verified" },
    ]);
  },
);

test("a new client can finish a task after the gateway was killed", async () => {
  const { taskId, actionId } = await waiting();
  await world.gateway.restart();
  await world.approver.approve(actionId);
  const { tasks } = await connectClient(world, TAKING_TASKS);
  const { result } = await tasks.waitFor(taskId, { pollIntervalMs: 50 });
  expect([textOf(result), world.shop.ran]).toEqual(["credit 9000", ["credit 9000"]]);
});

test("a task that joins an action opened without one sends it once, however many poll", async () => {
  await (await connectClient(world, NEGOTIATING)).call("issue_credit", LARGE);
  const task = await approved();
  const ends = await Promise.all([task.ended(), task.ended(), task.ended()]);
  expect(ends.map(({ result }) => textOf(result))).toEqual(Array(3).fill("credit 9000"));
  expect(world.shop.ran).toEqual(["credit 9000"]);
});

test("a denial ends the task with a tool error that has the approver's words", async () => {
  const task = await waiting();
  await world.approver.deny(task.actionId, "Not this customer.");
  const { status, result } = await task.ended();
  expect([status, result.isError, refusalOf(result).code]).toEqual(["completed", true, "approval_denied"]);
  expect(textOf(result)).toMatch(/^NOT EXECUTED.*Not this customer/s);
  expect(world.shop.sent()).toEqual([]);
});

test("cancelling the task cancels the action", async () => {
  const task = await waiting();
  await task.cancel();
  expect([(await task.get()).status, (await world.agent.action(task.actionId)).status]).toEqual([
    "cancelled",
    "cancelled",
  ]);
  expect([(await world.approver.approve(task.actionId)).status, world.shop.sent()]).toEqual([409, []]);
});

test("cancelling a task that has run changes nothing", async () => {
  const task = await approved();
  await task.ended();
  await task.cancel();
  expect(textOf((await task.get()).result)).toBe("credit 9000");
});

test("input that the server asks for after the run reaches the client, and needs no second approval", async () => {
  const task = await approved("transfer");
  await statusOf(task).toBe("input_required");
  expect((await task.get()).inputRequests).toMatchObject({
    confirm: { params: { message: "Are you sure?" } },
  });
  await task.update({ confirm: sure(), unasked: sure() });
  expect(textOf((await task.get()).result)).toBe("transfer 9000");
  await task.update({ confirm: sure() });
  expect(world.shop.ran).toEqual(["transfer 9000"]);
  expect(world.shop.sent().map(({ params }) => params.inputResponses)).toEqual([
    undefined,
    { confirm: sure() },
  ]);
  const { outcome } = await world.agent.action(task.actionId);
  expect(outcome.receipt_id).toBe((await sentReceipts(world))[1].id);
});

test("cancelling a task that waits for input ends it, and a late answer is not sent", async () => {
  const task = await approved("transfer");
  await statusOf(task).toBe("input_required");
  await task.cancel();
  await task.update({ confirm: sure() });
  expect([(await task.get()).status, (await world.agent.action(task.actionId)).status]).toEqual([
    "cancelled",
    "cancelled",
  ]);
  expect([world.shop.sent().length, world.shop.ran]).toEqual([1, []]);
});

test("a poll that meets a fault does not say that the call has not run", async () => {
  const task = await approved();
  await task.ended();
  await world.gateway.setFaults({ object: "shard", operation: "readAction", when: "before", times: 10 });
  const { message } = await taskRequest(world.agent, "shop", "tasks/get", { taskId: task.taskId });
  await world.gateway.setFaults();
  expect(message.error.message).toMatch(/^OUTCOME UNKNOWN/);
});

test("nor does the poll of an agent that has been deactivated", async () => {
  const task = await approved();
  await task.ended();
  await world.gateway.admin.must("DELETE", `/principals/${world.agent.id}`);
  const { refusal, json } = await taskRequest(world.agent, "shop", "tasks/get", { taskId: task.taskId });
  expect([refusal, json.error.message.split(":")[0]]).toEqual(["inactive_caller", "OUTCOME UNKNOWN"]);
});

test("a kill voids the input that a task was waiting for", async () => {
  const task = await approved("transfer");
  await statusOf(task).toBe("input_required");
  await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, () =>
    expect(task.update({ confirm: sure() })).rejects.toThrow(/NOT SENT: .*A drill/s),
  );
  await expect(task.update({ confirm: sure() })).rejects.toThrow("cannot go on");
  expect([world.shop.sent().length, world.shop.ran]).toEqual([1, []]);
});

test("an approved call that becomes a task of its server keeps its one id to the end", async () => {
  const task = await approved("payout");
  await expect.poll(() => world.shop.tasks).toHaveLength(1);
  await world.shop.tasks[0].status("Half way.");
  await expect
    .poll(task.get)
    .toMatchObject({ taskId: task.taskId, status: "working", statusMessage: "Half way." });
  expect((await world.agent.action(task.actionId)).outcome).toBeNull();
  await world.shop.tasks[0].complete(said("Paid."));
  expect([textOf((await task.ended()).result), textOf((await task.get()).result)]).toEqual([
    "Paid.",
    "Paid.",
  ]);
  expect((await world.agent.action(task.actionId)).outcome.execution_status).toBe("succeeded");
  expect((await world.agent.must("GET", `/actions/${task.actionId}/reply`)).result).toMatchObject(
    said("Paid."),
  );
  expect(world.shop.ran).toEqual(["payout 9000"]);
});

test("cancelling it then cancels the server's task", async () => {
  const task = await approved("payout");
  await expect.poll(() => world.shop.tasks).toHaveLength(1);
  await task.cancel();
  expect([world.shop.tasks[0].signal.aborted, (await task.get()).status]).toEqual([true, "cancelled"]);
});

test("another agent, or another upstream, can neither read nor cancel a task", async () => {
  const { taskId, actionId } = await waiting();
  for (const [agent, upstream] of [
    [await world.gateway.agent(), "shop"],
    [world.agent, "held"],
  ])
    for (const method of ["tasks/get", "tasks/update", "tasks/cancel"])
      expect((await taskRequest(agent, upstream, method, { taskId })).message.error.code).toBe(-32602);
  expect((await world.agent.action(actionId)).status).toBe("pending");
});

test("an upstream that keeps no replies gives no task, whose result would be lost", async () => {
  const client = await connectClient(world, TAKING_TASKS, "forgetful");
  expect((await client.call("issue_credit", LARGE)).kind).toBe("result");
  await world.approver.approve(await pendingAction(world.agent));
  expect(textOf((await client.call("issue_credit", LARGE)).result)).toBe("credit 9000");
});

async function workingAtServer() {
  const task = await approved("payout");
  await expect.poll(() => task.get().then(() => world.shop.sent("tasks/get").length)).toBeGreaterThan(0);
  return task;
}

test("under a kill, a server's task behind an approved call is not said to have ended, and can be cancelled", async () => {
  const task = await workingAtServer();
  await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, async () => {
    await expect(task.get()).rejects.toThrow(/OUTCOME UNKNOWN.*still running.*A drill/s);
    await task.cancel();
    expect(world.shop.tasks[0].signal.aborted).toBe(true);
  });
});

test("a kill withholds a task's result until it is released", async () => {
  const task = await approved();
  await task.ended();
  await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, () =>
    expect(task.get()).rejects.toThrow("ALREADY EXECUTED"),
  );
  expect(textOf((await task.get()).result)).toBe("credit 9000");
});

test("polling adds nothing to the ledger", async () => {
  const task = await workingAtServer();
  const before = (await world.gateway.ledger()).receipts.length;
  for (let poll = 0; poll < 5; poll++) await task.get();
  expect((await world.gateway.ledger()).receipts).toHaveLength(before);
});

// It moves the clock, so it comes last.
test("a task whose question can no longer be answered ends", async () => {
  const task = await approved("transfer");
  await statusOf(task).toBe("input_required");
  await world.gateway.advanceClock(16 * 60_000);
  const { status, result } = await task.get();
  expect([status, result && refusalOf(result).code, world.shop.ran]).toEqual([
    "completed",
    "token_expired",
    [],
  ]);
});
