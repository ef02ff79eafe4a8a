// The conformance suite's tools that become tasks.
import { setTimeout as sleep } from "node:timers/promises";
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import {
  declaresTasksExtension,
  InMemoryTaskStore,
  TasksExtension,
} from "@modelcontextprotocol/server/ext/tasks";
import * as z from "zod";
import { form, said } from "./conformance-rounds.ts";

const store = new InMemoryTaskStore();

export const conformanceTasks = () => new TasksExtension(store, { defaultPollIntervalMs: 100 });

export function addTasks(server, tasks) {
  const tool = (name, shape, run) =>
    server.registerTool(
      name,
      { description: `The suite's ${name}.`, inputSchema: z.object(shape).partial() },
      run,
    );

  async function asTask(context, work) {
    const created = await tasks.create(context);
    const task = store.handle(created.taskId);
    work(task).then(task.complete, ({ message }) => task.fail({ code: -32603, message }));
    return created;
  }

  const asking = (requests) => (_, context) =>
    asTask(context, async (task) => said(`Answered: ${JSON.stringify(await task.requireInput(requests))}`));

  tool("greet", { name: z.string() }, ({ name }) => said(`Hello, ${name}!`));
  tool("slow_compute", { seconds: z.number(), label: z.string() }, ({ seconds = 0 }, context) => {
    const compute = ({ signal }) => sleep(seconds * 1000, said("Computed."), { signal });
    return declaresTasksExtension(context) ? asTask(context, compute) : compute(context.mcpReq);
  });
  tool("failing_job", {}, (_, context) =>
    asTask(context, () => sleep(200, { ...said("It failed."), isError: true })),
  );
  tool("protocol_error_job", {}, (_, context) =>
    asTask(context, () => Promise.reject(new Error("It broke."))),
  );
  tool("confirm_delete", { filename: z.string() }, asking({ confirm: form("confirm", "boolean") }));
  tool("multi_input", {}, asking({ name: form("name"), confirm: form("confirm", "boolean") }));
  tool("test_tool_with_task", {}, (_, context) => {
    const given = acceptedContent(context.mcpReq.inputResponses, "user_name");
    return given
      ? asTask(context, async () => said(`Hello, ${given.name}!`))
      : inputRequired({ inputRequests: { user_name: form("name") } });
  });
}
