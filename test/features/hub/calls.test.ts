// Calls to MCP servers through /gate/mcp, for each era of client and of server.
import { fromJsonSchema } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import {
  CLIENTS,
  connectClient,
  NEGOTIATING,
  pendingAction,
  refusalOf,
  textOf,
  underKill,
} from "../../kernel/protocols/mcp/support/clients.ts";
import { SHOP_SECRET, said } from "../../kernel/protocols/mcp/support/shop.ts";
import { sentReceipts, startTask } from "../../kernel/protocols/mcp/support/tasks.ts";
import {
  openSession,
  post,
  statelessCall,
  taskRequest,
  toolCall,
} from "../../kernel/protocols/mcp/support/wire.ts";
import { callerOf } from "../../support/caller.ts";
import { ERAS, HUB, LARGE, SERVERS, useHub } from "./support.ts";

const world = useHub();
const pairs = (kinds) => kinds.flatMap((kind) => SERVERS.map((name) => [kind, name]));

test.each(pairs(CLIENTS))("%s is allowed, blocked, held, approved and killed at %s", async (kind, name) => {
  const client = await world.connect(kind);
  const call = (tool, given) => client.call(`${name}__${tool}`, given);
  expect(textOf(await call("lookup", { customer: "c_1" }))).toBe("lookup c_1");
  expect(refusalOf(await call("delete_customer")).code).toBe("policy_blocked");
  const waiting = refusalOf(await call("issue_credit", LARGE));
  expect(waiting.code).toBe("approval_pending");
  await world.approver.approve(waiting.action_id);
  expect((await call("issue_credit", LARGE)).structuredContent).toEqual({ cents: 9000 });
  expect(refusalOf(await call("issue_credit", LARGE)).code).toBe("approval_pending");
  await underKill(world.gateway, { scope: `upstream:${name}` }, async () => {
    expect(refusalOf(await call("lookup", { customer: "c_2" })).code).toBe("killed");
  });
  expect(world[name].ran).toEqual(["lookup c_1", "credit 9000"]);
  expect(await sentReceipts(world)).toMatchObject(
    ["lookup", "issue_credit"].map((tool) => ({
      operation: `${name}.${tool}`,
      execution_status: "succeeded",
      verification_status: "verified",
    })),
  );
  const { received } = world[name];
  expect(new Set(received.map(({ headers }) => headers.authorization))).toEqual(
    new Set([`Bearer ${SHOP_SECRET}`]),
  );
  expect(JSON.stringify(received)).not.toContain(world.agent.key);
  expect(SERVERS.filter((other) => other !== name).flatMap((other) => world[other].received)).toEqual([]);
});

test.each([
  [HUB, "both__issue_credit", "both", "issue_credit"],
  ["both", "issue_credit", HUB, "both__issue_credit"],
])(
  "a call that waits at %s is one action with its repeat at the other, which spends the approval",
  async (first, firstName, second, secondName) => {
    const [one, other] = [
      await connectClient(world, "sdk 1.x", first),
      await connectClient(world, NEGOTIATING, second),
    ];
    const { action_id } = refusalOf(await one.call(firstName, LARGE));
    expect(refusalOf(await other.call(secondName, { cents: 9000, customer: "c_1" })).action_id).toBe(
      action_id,
    );
    await world.approver.approve(action_id);
    expect(textOf(await other.call(secondName, LARGE))).toBe("credit 9000");
    expect(refusalOf(await one.call(firstName, LARGE)).code).toBe("approval_pending");
    expect(world.both.ran).toEqual(["credit 9000"]);
  },
);

describe.each(pairs(ERAS))("%s at %s", (kind, name) => {
  test("gets progress, and its cancellation stops the tool and reaches no other server", async () => {
    const client = await world.connect(kind);
    await client.listTools();
    const stop = new AbortController();
    const options = { signal: stop.signal, onprogress: () => stop.abort() };
    await expect(client.call(`${name}__until_cancelled`, {}, options)).rejects.toThrow();
    await expect.poll(() => world[name].ran).toEqual(["started", "cancelled"]);
    const others = SERVERS.filter((other) => other !== name);
    expect(others.flatMap((other) => world[other].sent("notifications/cancelled"))).toEqual([]);
  });

  test("sees no hidden member and no credential, and its session remembers the reply", async () => {
    const card = { number: "4242", holder: "Ada", note: SHOP_SECRET };
    world[name].extend = (server) =>
      server.registerTool("card", { description: `Uses ${SHOP_SECRET}.` }, () => said(JSON.stringify(card)));
    const session = async () =>
      world.connect(kind, callerOf(world.gateway, await world.agent.must("POST", "/sessions", {})));
    const [client, other] = [await session(), await session()];
    expect(JSON.stringify(await client.listTools())).toMatch(/Uses \*+\./);
    expect(JSON.parse(textOf(await client.call(`${name}__card`)))).toEqual({
      number: "[hidden]",
      holder: "Ada",
      note: expect.stringMatching(/^\*+$/),
    });
    expect(textOf(await client.call(`${name}__lookup`, { customer: "Ada" }))).toBe("lookup Ada");
    expect(refusalOf(await other.call(`${name}__lookup`, { customer: "Ada" })).code).toBe("policy_blocked");
  });

  test("can call a tool whose argument is mirrored in a header", async () => {
    const schema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
    world[name].extend = (server, ran) =>
      server.registerTool("where", { inputSchema: fromJsonSchema(schema) }, ({ region }) => ran(region));
    const client = await world.connect(kind);
    expect(textOf(await client.call(`${name}__where`, { region: "Zürich" }))).toBe("Zürich");
    expect(world[name].ran).toEqual(["Zürich"]);
  });
});

test.each(ERAS)(
  "%s: a held call runs when it is approved, and one that was cancelled does not",
  async (kind) => {
    const agent = await world.gateway.agent(["patient"]);
    const client = await world.connect(kind, agent);
    const stop = new AbortController();
    const given = client.call("held__issue_credit", LARGE, { signal: stop.signal });
    const first = await pendingAction(agent);
    stop.abort();
    await expect(given).rejects.toThrow();
    if (kind !== NEGOTIATING)
      await expect.poll(() => world.both.sent("notifications/cancelled")).toHaveLength(1);
    await world.approver.approve(first);
    const held = client.call("held__issue_credit", { customer: "c_2", cents: 7 });
    await world.approver.approve(await pendingAction(agent));
    expect(textOf(await held)).toBe("credit 7");
    expect(world.both.ran).toEqual(["credit 7"]);
  },
);

test.each(ERAS)("%s: a call can be cancelled after its agent was killed", async (kind) => {
  const client = await world.connect(kind);
  const stop = new AbortController();
  const call = client.call("old__until_cancelled", {}, { signal: stop.signal });
  await expect.poll(() => world.old.ran).toEqual(["started"]);
  await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, async () => {
    stop.abort();
    await expect(call).rejects.toThrow();
    await expect.poll(() => world.old.ran).toEqual(["started", "cancelled"]);
  });
});

test("a held call runs once, in a new session, if its server has forgotten the old one meanwhile", async () => {
  const agent = await world.gateway.agent(["patient"]);
  const held = (await world.connect("sdk 1.x", agent)).call("held__issue_credit", LARGE);
  const action = await pendingAction(agent);
  await underKill(world.gateway, { scope: "upstream:pay" }, async () => world.both.sessions.clear());
  await world.approver.approve(action);
  expect([textOf(await held), world.both.ran]).toEqual(["credit 9000", ["credit 9000"]]);
});

describe("questions from servers", () => {
  const form = {
    message: "Sure?",
    requestedSchema: { type: "object", properties: { sure: { type: "boolean" } } },
  };

  test.each([
    ["on the call's stream", ({ id }) => ({ relatedRequestId: id })],
    ["on the session's own stream", () => ({})],
  ])("two servers ask at once %s, and each gets its answer", async (_where, optionsOf) => {
    for (const name of ["both", "old"])
      world[name].extend = (server, ran) =>
        server.registerTool("ask", {}, async ({ mcpReq }) => {
          const { content } = await server.server.elicitInput(form, optionsOf(mcpReq));
          return ran(`${name} ${content.sure}`);
        });
    const client = await world.connect("sdk 1.x");
    await client.listTools();
    for (const name of ["both", "old"])
      await expect.poll(() => world[name].received.map(({ method }) => method)).toContain("GET");
    const results = await Promise.all([client.call("both__ask"), client.call("old__ask")]);
    expect(results.map(textOf)).toEqual(["both true", "old true"]);
  });

  test("a stateless client's call goes on for a second round under its one approval", async () => {
    const client = await world.connect(NEGOTIATING);
    await world.approver.approve(refusalOf(await client.call("modern__transfer", LARGE)).action_id);
    expect(textOf(await client.call("modern__transfer", LARGE))).toBe("transfer 9000");
    expect(world.modern.sent()).toHaveLength(2);
  });

  test("a stateless server that needs input fails the call of a client with a session, and the session lives", async () => {
    const client = await world.connect("sdk 1.x");
    const result = await client.call("modern__transfer", { customer: "c_1", cents: 1 });
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringMatching(/^FAILED: .*elicitation/)]);
    expect(textOf(await client.call("modern__lookup", { customer: "c_1" }))).toBe("lookup c_1");
  });
});

describe("tasks", () => {
  test.each(SERVERS)("a waiting call to %s gets a task, which gives its result", async (name) => {
    const task = await startTask(world, `${name}__issue_credit`, 9000, HUB);
    expect((await task.get()).status).toBe("working");
    await world.approver.approve(await pendingAction(world.agent));
    expect(await task.ended()).toMatchObject({
      status: "completed",
      result: { structuredContent: { cents: 9000 } },
    });
    expect(world[name].ran).toEqual(["credit 9000"]);
  });

  test("a server's own task is followed to its end, by its agent alone", async () => {
    const task = await startTask(world, "modern__payout", 100, HUB);
    const stranger = await taskRequest(await world.gateway.agent(), HUB, "tasks/get", {
      taskId: task.taskId,
    });
    expect(stranger.message.error.code).toBe(-32602);
    await world.modern.tasks[0].complete(said("Paid."));
    expect(textOf((await task.ended()).result)).toBe("Paid.");
    expect(await sentReceipts(world)).toMatchObject([
      { operation: "modern.payout", execution_status: "succeeded" },
    ]);
  });

  test("cancelling a waiting call's task withdraws its action", async () => {
    const task = await startTask(world, "old__issue_credit", 9000, HUB);
    await task.cancel();
    expect((await task.get()).status).toBe("cancelled");
    expect((await world.agent.must("GET", "/actions?status=pending")).items).toEqual([]);
  });
});

test.each([
  ["a 500", () => new Response("Oops", { status: 500 }), /^OUTCOME UNKNOWN: .*HTTP 500/, "unknown"],
  ["a 403", () => new Response("No", { status: 403 }), /^FAILED: .*HTTP 403/, "failed"],
  ["a 404 in a live session", () => new Response("No", { status: 404 }), /^FAILED: .*HTTP 404/, "failed"],
  ["a 401", () => new Response("No", { status: 401 }), /^FAILED: .*credential/, "failed"],
  [
    "a stream with no answer",
    () => new Response(": bye\n\n", { headers: { "content-type": "text/event-stream" } }),
    /^OUTCOME UNKNOWN/,
    "unknown",
  ],
])(
  "%s from one server is told as its receipt says, is sent once, and leaves the session alive",
  async (_name, reply, told, outcome) => {
    world.old.around = ({ message }, answer) => (message?.method === "tools/call" ? reply() : answer());
    const client = await world.connect("sdk 1.x");
    const result = await client.call("old__issue_credit", { customer: "c_1", cents: 1 });
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringMatching(told)]);
    expect((await world.agent.receipt(refusalOf(result).receipt_id)).execution_status).toBe(outcome);
    expect(world.old.sent()).toHaveLength(1);
    expect(textOf(await client.call("both__lookup", { customer: "c_1" }))).toBe("lookup c_1");
  },
);

test("a server gets the headers that its policy passes, and no other", async () => {
  const headers = { "x-toolsets": "issues", "x-unheard-of": "1", traceparent: "00-1-2-01" };
  for (const name of ["both", "modern"]) {
    const { message } = await statelessCall(
      world.agent,
      HUB,
      `${name}__lookup`,
      { customer: "c" },
      { headers },
    );
    expect(textOf(message.result)).toBe("lookup c");
  }
  const got = (name) =>
    Object.keys(headers).filter((header) => header in world[name].received.at(-1).headers);
  expect([got("both"), got("modern")]).toEqual([["x-toolsets", "traceparent"], ["traceparent"]]);
});

test("what /proxy refuses is refused here, and reaches no tool", async () => {
  const headers = await openSession(world.agent, HUB);
  const send = (message, more) => post(world.agent, HUB, message, { headers: { ...headers, ...more } });
  const call = toolCall("both__lookup", { customer: "c" });
  const replies = await Promise.all([
    send(JSON.stringify([{ jsonrpc: "2.0", ...call }])),
    send(
      '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"both__lookup","name":"both__fail"}}',
    ),
    send({ ...call, id: undefined }),
    send({ ...call, params: { ...call.params, Name: "delete_customer" } }),
    send(toolCall("both__lookup", { customer: world.agent.key })),
    send(call, { "mcp-name": "both__fail" }),
    send(call, { origin: "https://elsewhere.example" }),
    send(toolCall("old__lookup", { customer: "c" }), { origin: "https://host.example" }),
    send(toolCall("nobody__lookup", {})),
    send(toolCall("both__resources/read", {})),
    send({ id: 1, method: "resources/list" }),
    send({ id: 1, result: {} }),
    post(world.approver, HUB, call),
  ]);
  expect(replies.map(({ status, refusal }) => `${status} ${refusal}`)).toEqual([
    "400 bad_request",
    "400 ambiguous_request",
    "400 bad_request",
    "200 bad_request",
    "200 bad_request",
    "400 ambiguous_request",
    "403 forbidden",
    "403 forbidden",
    "200 policy_blocked",
    "200 policy_blocked",
    "200 bad_request",
    "400 bad_request",
    "403 forbidden",
  ]);
  expect(replies.filter(({ receiptId }) => !receiptId)).toEqual([]);
  expect(SERVERS.flatMap((name) => world[name].sent())).toEqual([]);
  expect((await post(callerOf(world.gateway, { key: "cs_nobody" }), HUB, call)).status).toBe(401);
});
