// `hide` and `remember`, on each way that an MCP result can reach its agent.
import { describe, expect, test } from "vitest";
import {
  CLIENTS,
  connectClient,
  NEGOTIATING,
  pendingAction,
  refusalOf,
  TAKING_TASKS,
  textOf,
} from "../protocols/mcp/support/clients.ts";
import { said } from "../protocols/mcp/support/shop.ts";
import { openSession, post, statelessCall, taskRequest, toolCall } from "../protocols/mcp/support/wire.ts";
import { asBoth, asText, CONTACT, SHOWN, useCrm } from "./mcp-support.ts";

const world = useCrm();
const PIN = String(CONTACT.pin);
const TAUGHT = { emails: [CONTACT.email] };
const connect = (kind, caller) => connectClient(world, kind, "crm", caller);

// In a 2025 session the server answers with events, and on 2026-07-28 with JSON.
describe.each(CLIENTS)("with %s", (kind) => {
  test("a result is hidden in both its forms, and remembered before the next call", async () => {
    const client = await connect(kind);
    const mail = () => client.call("mail", { to: CONTACT.email });
    expect(refusalOf(await mail()).code).toBe("policy_blocked");
    expect(await client.call("contact")).toMatchObject(asBoth(SHOWN));
    await mail();
    expect(world.toolsRun()).toEqual(["contact", "mail"]);
  });

  test("a hidden member does not fail the client's check of the output schema", async () => {
    const client = await connect(kind);
    await client.listTools();
    expect((await client.call("typed")).structuredContent).toEqual(SHOWN);
  });

  test("a result that is a list is hidden in each item", async () => {
    world.crm.tools.contact = () => asBoth([CONTACT]);
    const result = await (await connect(kind)).call("contact");
    expect([JSON.parse(textOf(result)), JSON.stringify(result).includes(PIN)]).toEqual([[SHOWN], false]);
  });

  test("prose is withheld with word that the call ran, and leaves the memory incomplete", async () => {
    world.crm.tools.contact = () => said(`The PIN is ${PIN}.`);
    const result = await (await connect(kind)).call("contact");
    expect([textOf(result), JSON.stringify(result).includes(PIN), await world.memory()]).toEqual([
      expect.stringMatching(/^ALREADY EXECUTED: The call ran/),
      false,
      { emails: null },
    ]);
  });

  test("a tool's error is hidden too, and teaches nothing", async () => {
    world.crm.tools.contact = () => ({ ...asText(CONTACT), isError: true });
    const result = await (await connect(kind)).call("contact");
    expect([result, await world.memory()]).toEqual([
      expect.objectContaining({ ...asText(SHOWN), isError: true }),
      {},
    ]);
  });
});

test("JSON that a server gives as text inside structuredContent is hidden", async () => {
  // The Python SDK does this for a tool that returns a string.
  world.crm.tools.contact = () => ({
    ...asText(CONTACT),
    structuredContent: { result: JSON.stringify(CONTACT) },
  });
  const result = await (await connect(NEGOTIATING)).call("contact");
  expect(result.structuredContent).toEqual({ result: JSON.stringify(SHOWN) });
});

describe("a stream that the server closes, and the client resumes", () => {
  const afterClosing = (context) => {
    context.http.closeSSE();
    return asBoth(CONTACT);
  };
  const resumed = () => world.crm.received.filter(({ headers }) => headers["last-event-id"]).length;

  test("gives its result with the members hidden", async () => {
    world.crm.tools.contact = afterClosing;
    const result = await (await connect("client 2.x")).call("contact", {}, { timeout: 5000 });
    expect([result, resumed()]).toMatchObject([asBoth(SHOWN), 1]);
    expect(await world.memory()).toHaveProperty("emails");
  });

  test("gives another tool's result as it came", async () => {
    world.crm.tools.note = afterClosing;
    const result = await (await connect("client 2.x")).call("note", {}, { timeout: 5000 });
    expect([result, resumed()]).toMatchObject([asBoth(CONTACT), 1]);
  });
});

test("a result does not reach another call that has the same id", async () => {
  const headers = await openSession(world.agent, "crm");
  const [contact, note] = [Promise.withResolvers(), Promise.withResolvers()];
  world.crm.tools = { contact: () => contact.promise, note: () => note.promise };
  const leaving = new AbortController();
  const call = (name) => post(world.agent, "crm", toolCall(name, {}, 7), { headers, signal: leaving.signal });
  const first = call("contact").catch(() => null);
  await expect.poll(() => world.toolsRun()).toEqual(["contact"]);
  const second = call("note").catch(() => null);
  await expect.poll(() => world.toolsRun()).toEqual(["contact", "note"]);
  contact.resolve(asBoth(CONTACT));
  const { message } = await Promise.race([first, second]);
  note.resolve(said("Noted."));
  leaving.abort();
  expect(message).toMatchObject({ id: 7, result: asBoth(SHOWN) });
});

describe("a server's task", () => {
  async function started(caller, given) {
    const client = await connect(TAKING_TASKS, caller);
    const { taskId } = (await client.call("export", given)).task;
    return { client, taskId, ended: () => client.tasks.waitFor(taskId, { pollIntervalMs: 50 }) };
  }

  test("has its result hidden at every poll, and remembered", async () => {
    const task = await started();
    await world.crm.tasks[0].complete(asBoth(CONTACT));
    expect([await task.ended(), await task.ended()]).toMatchObject(Array(2).fill({ result: asBoth(SHOWN) }));
    expect(await world.memory()).toEqual(TAUGHT);
  });

  test("teaches again when it is polled after the memory was cleared", async () => {
    const task = await started();
    await world.crm.tasks[0].complete(asBoth(CONTACT));
    await task.ended();
    await world.clearMemory();
    await task.ended();
    expect(await world.memory()).toEqual(TAUGHT);
  });

  test("has the data of its error hidden", async () => {
    const task = await started();
    await world.crm.tasks[0].fail({ code: -32603, message: "It broke.", data: CONTACT });
    expect((await task.ended()).error.data).toEqual(SHOWN);
  });

  test.each([
    ["at once", {}],
    ["on approval", { ask: true }],
  ])("that starts %s belongs to one session, and teaches only that", async (_name, given) => {
    const [mine, other] = [await world.session(), await world.session()];
    const task = await started(mine, given);
    if (given.ask) await world.approver.approve(await pendingAction(mine));
    await expect.poll(() => world.crm.tasks).toHaveLength(1);
    await world.crm.tasks[0].complete(asBoth(CONTACT));
    for (const caller of [other, world.agent])
      for (const method of ["tasks/get", "tasks/cancel"])
        expect((await taskRequest(caller, "crm", method, { taskId: task.taskId })).message.error.code).toBe(
          -32602,
        );
    expect([world.crm.sent("tasks/get"), world.crm.sent("tasks/cancel")]).toEqual([[], []]);
    expect((await task.ended()).result).toMatchObject(asBoth(SHOWN));
    expect([await world.memory(mine), await world.memory(other), await world.memory()]).toEqual([
      TAUGHT,
      {},
      {},
    ]);
  });
});

test("an MCP session belongs to one session", async () => {
  const mine = await world.session();
  const headers = await openSession(mine, "crm");
  const statuses = [];
  for (const caller of [await world.session(), world.agent, mine])
    statuses.push((await post(caller, "crm", toolCall("note", {}), { headers })).status);
  expect([statuses, world.toolsRun()]).toEqual([[404, 404, 200], ["note"]]);
});

test.each(["events", "JSON"])(
  "a replay of a result that came as %s is hidden, and teaches again",
  async (form) => {
    const headers = {
      "idempotency-key": "k1",
      ...(form === "events" && (await openSession(world.agent, "crm"))),
    };
    const call = (id) =>
      form === "events"
        ? post(world.agent, "crm", toolCall("save", {}, id), { headers })
        : statelessCall(world.agent, "crm", "save", {}, { id, headers });
    world.crm.tools.save = () => asBoth(CONTACT);
    await call(1);
    await world.clearMemory();
    const again = await call(2);
    expect([again.headers["countersign-replayed"], again.message]).toMatchObject([
      "true",
      { id: 2, result: asBoth(SHOWN) },
    ]);
    expect([await world.memory(), world.toolsRun()]).toEqual([TAUGHT, ["save"]]);
  },
);

test("the reply of a call that ran on approval is hidden at /reply, and only its session reads it", async () => {
  const [mine, other] = [await world.session(), await world.session()];
  await statelessCall(
    mine,
    "crm",
    "contact",
    { ask: true },
    { headers: { "countersign-run": "on-approval" } },
  );
  const id = await pendingAction(mine);
  await world.approver.approve(id);
  const replyFor = (caller) => caller.api("GET", `/actions/${id}/reply`, undefined, { prefer: "wait=20" });
  expect((await replyFor(mine)).json.result).toMatchObject(asBoth(SHOWN));
  expect([(await replyFor(other)).status, await world.memory(mine), await world.memory()]).toEqual([
    404,
    TAUGHT,
    {},
  ]);
});
