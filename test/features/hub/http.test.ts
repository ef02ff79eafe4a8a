// HTTP operations as tools.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import {
  CLIENTS,
  NEGOTIATING,
  pendingAction,
  refusalOf,
  TAKING_TASKS,
  textOf,
} from "../../kernel/protocols/mcp/support/clients.ts";
import { sentReceipts } from "../../kernel/protocols/mcp/support/tasks.ts";
import { post, statelessCall } from "../../kernel/protocols/mcp/support/wire.ts";
import { HUB, hubPolicy, PAY_SECRET, useHub } from "./support.ts";

const world = useHub((world) => ({
  upstreams: `
  slack: { preset: slack, url: "${world.pay.url}/slack", credential: { secret: UPSTREAM_PAY }, operations: { chat.postMessage: { tool: true } } }
  stripe: { preset: stripe, url: "${world.pay.url}/stripe", credential: { secret: UPSTREAM_PAY }, operations: { refunds.create: { tool: true }, read: { tool: true } } }
  twins:
    url: ${world.pay.url}/twins
    operations: { a.b: { match: GET /dot, tool: true }, a_b: { match: GET /bar, tool: true }, a/b: { match: GET /slash, tool: true } }`,
  rules:
    '  - { id: more, operations: ["slack.*", "stripe.*", "twins.*"], roles: [support], decision: ALLOW }',
}));
const LARGE = { charge: "ch_1", amount: 9000 };
const sent = () => world.pay.received.map(({ method, url, text }) => `${method} ${url} ${text}`.trim());
const call = async (name, given, more) =>
  (await statelessCall(world.agent, HUB, name, given, more)).message.result;
const answerWith = (status, headers, body) => {
  world.pay.respond = (_, response) => response.writeHead(status, headers).end(body);
};
const JSON_TYPE = { "content-type": "application/json" };

test("a tool is described by its operation's path, fields and required names", async () => {
  const { tools } = await (await world.connect("sdk 1.x")).listTools();
  const [refund, charge, note] = ["refunds_create", "charge", "note"].map((own) =>
    tools.find(({ name }) => name === `pay__${own}`),
  );
  const [text, type] = [{ type: "string" }, "object"];
  expect(refund).toEqual({
    name: "pay__refunds_create",
    description: "Refund a charge",
    annotations: { readOnlyHint: false },
    inputSchema: {
      type,
      required: ["charge"],
      properties: {
        charge: text,
        amount: { type: "integer" },
        metadata: { type, properties: { order: text } },
      },
    },
  });
  expect(charge).toMatchObject({
    description: "GET /v1/charges/{id}",
    annotations: { readOnlyHint: true },
    inputSchema: { required: ["id"], properties: { id: text, expand: { type: "array", items: {} } } },
  });
  expect(note.inputSchema.properties.tone).toEqual({
    ...text,
    enum: ["warm", "cold"],
    description: "How it reads",
  });
});

test.each(CLIENTS)("%s is allowed, blocked, held and approved", async (kind) => {
  const client = await world.connect(kind);
  expect(await client.call("pay__refunds_create", { charge: "ch_1", amount: 5 })).toMatchObject({
    content: [{ type: "text", text: '{"ok":true}' }],
    structuredContent: { ok: true },
  });
  expect(refusalOf(await client.call("pay__close", { id: "acct_1" })).code).toBe("policy_blocked");
  await world.approver.approve(refusalOf(await client.call("pay__refunds_create", LARGE)).action_id);
  expect((await client.call("pay__refunds_create", LARGE)).isError).toBeUndefined();
  expect(refusalOf(await client.call("pay__refunds_create", LARGE)).code).toBe("approval_pending");
  expect(sent()).toEqual([5, 9000].map((amount) => `POST /v1/refunds {"charge":"ch_1","amount":${amount}}`));
  expect(world.pay.received[0].headers.authorization).toBe(`Bearer ${PAY_SECRET}`);
  expect(JSON.stringify(world.pay.received.map(({ headers }) => headers))).not.toMatch(
    new RegExp(`${world.agent.key}|"mcp-`),
  );
});

test("a preset describes its operation's usual arguments, which then reach the service", async () => {
  const { tools } = await (await world.connect("sdk 1.x")).listTools();
  const text = { type: "string" };
  expect(tools.find(({ name }) => name === "slack__chat_postMessage")).toMatchObject({
    description: "Post a message: POST /chat.postMessage",
    inputSchema: { required: ["channel"], properties: { channel: text, text, thread_ts: text } },
  });
  await call("slack__chat_postMessage", { channel: "C1", text: "Hi" });
  expect(sent()).toEqual(["POST /slack/chat.postMessage channel=C1&text=Hi"]);
});

test("a tool call and the same request to /proxy are one action, whose approval either spends", async () => {
  const proxied = () => world.agent.send("/proxy/pay/v1/refunds", { json: LARGE });
  const { action_id } = refusalOf(await call("pay__refunds_create", LARGE));
  expect((await proxied()).headers["countersign-action"]).toBe(action_id);
  await world.approver.approve(action_id);
  expect((await proxied()).status).toBe(200);
  await world.approver.approve((await proxied()).headers["countersign-action"]);
  expect((await call("pay__refunds_create", LARGE)).structuredContent).toEqual({ ok: true });
  const [first, second] = await sentReceipts(world);
  expect([second.request_digest, second.verification_status, sent().length]).toEqual([
    first.request_digest,
    "verified",
    2,
  ]);
});

test("a waiting call gets a task, runs on approval, and every poll gives the reply as a result", async () => {
  const client = await world.connect(TAKING_TASKS);
  const { task } = await client.call("pay__refunds_create", LARGE);
  await world.approver.approve(await pendingAction(world.agent));
  const done = { status: "completed", result: { structuredContent: { ok: true } } };
  expect([
    await client.tasks.waitFor(task.taskId, { pollIntervalMs: 50 }),
    await client.tasks.get(task.taskId),
  ]).toMatchObject([done, done]);
  expect(sent()).toHaveLength(1);
});

test("a call with Prefer: wait is held, and a retry with its Idempotency-Key gets the first reply", async () => {
  const send = () =>
    statelessCall(world.agent, HUB, "pay__refunds_create", LARGE, {
      headers: { prefer: "wait=30", "idempotency-key": "k1" },
    });
  const held = send();
  await world.approver.approve(await pendingAction(world.agent));
  const [first, again] = [await held, await send()];
  expect([again.message.result, again.headers["countersign-replayed"], again.receiptId]).toEqual([
    first.message.result,
    "true",
    first.receiptId,
  ]);
  expect(sent()).toHaveLength(1);
});

test.each([
  [
    "pay__charge",
    { id: "ch 1?a#b", expand: ["a", "b&c"], limit: null },
    "GET /v1/charges/ch%201%3Fa%23b?expand=a&expand=b%26c",
  ],
  ["pay__charge", { id: 12 }, "GET /v1/charges/12"],
  ["pay__file", { path: "docs/ü.txt" }, "GET /files/docs/%C3%BC.txt"],
  ["pay__note", { id: "n1", notify: true, tone: "warm" }, "PUT /v1/notes/n1?notify=true id=n1&tone=warm"],
  [
    "stripe__refunds_create",
    { charge: "ch_1", amount: 5, metadata: { a: "b" } },
    "POST /stripe/v1/refunds charge=ch_1&amount=5&metadata[a]=b",
  ],
  [
    "stripe__read",
    { rest: "charges", expand: ["data.customer"] },
    "GET /stripe/v1/charges?expand[0]=data.customer",
  ],
])("%s with %j is sent as %s", async (name, given, request) => {
  expect((await call(name, given)).isError).toBeUndefined();
  expect(sent()).toEqual([request]);
});

test("a number that no double holds is sent and given back exactly", async () => {
  answerWith(200, JSON_TYPE, '{"id":12345678901234567891}');
  const text =
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay__file","arguments":{"path":12345678901234567891}}}';
  expect((await post(world.agent, HUB, text)).text).toContain(
    '"structuredContent":{"id":12345678901234567891}',
  );
  expect(sent()).toEqual(["GET /files/12345678901234567891"]);
});

test.each([
  ["pay__charge", {}, 'requires "id"'],
  ["pay__charge", { id: { a: 1 } }, 'requires "id"'],
  ["pay__charge", { id: ".." }, "NOT EXECUTED"],
  ["pay__file", { path: "../v1/charges/export" }, "NOT EXECUTED"],
  ["pay__charge", { id: "export" }, "make the request pay.export"],
  ["pay__refunds_create", { amount: 1 }, 'requires "charge"'],
  ["pay__refunds_create", { charge: "c", amount: "lots" }, "must be a whole number"],
  ["pay__refunds_create", ["c"], "must be an object"],
])("%s with %j is refused, and nothing is sent", async (name, given, cause) => {
  const result = await call(name, given);
  expect([result.isError, textOf(result), sent()]).toEqual([true, expect.stringContaining(cause), []]);
});

test("an operation that is not marked is no tool, and the agent's key is not sent as an argument", async () => {
  const client = await world.connect(NEGOTIATING);
  await expect(client.call("pay__export")).rejects.toThrow(/no tool "pay__export"/);
  expect(refusalOf(await client.call("pay__charge", { id: world.agent.key })).code).toBe("bad_request");
  expect(sent()).toEqual([]);
});

test("operations whose names differ only in what a host does not accept stay apart", async () => {
  const names = (await (await world.connect(NEGOTIATING)).toolNames()).filter((name) =>
    name.startsWith("twins__"),
  );
  for (const name of names) await call(name, {});
  expect([names[1], sent()]).toEqual([
    "twins__a_b",
    ["GET /twins/dot", "GET /twins/bar", "GET /twins/slash"],
  ]);
});

test("hidden members and the credential are in neither form of a result, though the reply was compressed", async () => {
  answerWith(
    200,
    { ...JSON_TYPE, "content-encoding": "gzip" },
    gzipSync(JSON.stringify({ card: { number: "4242" }, key: PAY_SECRET })),
  );
  const result = await call("pay__charge", { id: "ch_1" });
  const shown = { card: { number: "[hidden]" }, key: expect.stringMatching(/^\*+$/) };
  expect([result.structuredContent, JSON.parse(textOf(result))]).toEqual([shown, shown]);
});

const texts = (...all) => all.map((text) => ({ type: "text", text: expect.stringMatching(text) }));

test.each([
  ["no content", [204, {}], texts(/HTTP 204/), "succeeded"],
  [
    "Latin-1 text",
    [200, { "content-type": "text/plain; charset=iso-8859-1" }, Buffer.from("für", "latin1")],
    texts(/^für$/),
    "succeeded",
  ],
  [
    "a page of a list",
    [200, { ...JSON_TYPE, link: '<https://other.example/2>; rel="next"' }, "[1]"],
    texts(/^\[1\]$/, /rel="next"/),
    "succeeded",
  ],
  [
    "an image",
    [200, { "content-type": "image/png" }, "png"],
    [{ type: "image", mimeType: "image/png", data: "cG5n" }],
    "succeeded",
  ],
  [
    "other bytes",
    [200, {}, Buffer.from([255])],
    [{ type: "resource", resource: expect.objectContaining({ blob: "/w==" }) }],
    "succeeded",
  ],
  ["2 MiB", [200, JSON_TYPE, "x".repeat(2 ** 21)], texts(/HTTP 200.*over 1 MiB/), "succeeded"],
  ["a 402", [402, JSON_TYPE, '{"error":"declined"}'], texts(/^FAILED.*HTTP 402/, /declined/), "failed"],
  ["a 401", [401, {}, "Who?"], texts(/^FAILED.*HTTP 401/, /Who/), "failed"],
  ["a 500", [500, {}, "Oops"], texts(/^OUTCOME UNKNOWN.*HTTP 500/, /Oops/), "unknown"],
])("a reply of %s becomes a result that agrees with its receipt", async (_name, reply, content, outcome) => {
  answerWith(...reply);
  const result = await (await world.connect("sdk 1.x")).call("pay__refunds_create", {
    charge: "ch_1",
    amount: 1,
  });
  expect([result.content, result.isError === true]).toEqual([content, outcome !== "succeeded"]);
  await expect.poll(() => sentReceipts(world)).toMatchObject([{ execution_status: outcome }]);
});

test("Slack's 200 that says it failed is an error", async () => {
  answerWith(200, JSON_TYPE, '{"ok":false,"error":"channel_not_found"}');
  const result = await call("slack__chat_postMessage", { channel: "C1", text: "Hi" });
  expect([result.isError, result.content]).toEqual([true, texts(/^FAILED/, /channel_not_found/)]);
});

test.each(['match: "* /any"', "match: PUT /upload, opaque_body: true"])(
  "a policy cannot make a tool of { %s }",
  async (operation) => {
    const upstreams = `  odd: { url: "https://odd.example", operations: { one: { ${operation}, tool: true } } }`;
    await expect(world.gateway.setPolicy(hubPolicy(world, { upstreams }))).rejects.toThrow(
      /needs a match with one method/,
    );
  },
);
