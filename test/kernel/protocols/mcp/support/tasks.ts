import { expect } from "vitest";
import { connectClient, TAKING_TASKS } from "./clients.ts";

/** Calls a tool with the official tasks client, and gives ways to follow the task that must come back. */
export async function startTask(world, name, cents, upstream = "shop") {
  const client = await connectClient(world, TAKING_TASKS, upstream);
  const { kind, task } = await client.call(name, { customer: "c_1", cents });
  expect(kind).toBe("task");
  const { tasks } = client;
  return {
    ...task,
    client,
    get: () => tasks.get(task.taskId),
    update: (answers) => tasks.update(task.taskId, answers),
    cancel: () => tasks.cancel(task.taskId),
    ended: (onUpdate) => tasks.waitFor(task.taskId, { pollIntervalMs: 50, onUpdate }),
  };
}

/** The receipts of the agent's calls that were sent. */
export async function sentReceipts({ gateway, agent }) {
  return (await gateway.ledger()).receipts.filter(
    ({ requester, operation, execution_status }) =>
      requester === agent.id && !operation?.startsWith("gate.") && execution_status !== "not_executed",
  );
}
