import { expect, test } from "vitest";
import { pendingAction, refusalOf, underKill } from "./support/clients.ts";
import { useShop } from "./support/shop.ts";
import { ENVELOPE, openSession, post, statelessCall, toolCall } from "./support/wire.ts";

const world = useShop();
const large = { customer: "c_1", cents: 9000 };
const lookup = toolCall("lookup", { customer: "c_1" }, 7);
const send = (message, headers) => post(world.agent, "shop", message, { headers });
const rpc = (members) => `{"jsonrpc":"2.0","id":7,${members}}`;
const calling = (params) => rpc(`"method":"tools/call","params":{${params}}`);

test("an approved call matches its repeat under a new id, progress token, trace, key order and session", async () => {
  const first = await statelessCall(world.agent, "shop", "issue_credit", large, {
    _meta: { progressToken: 1 },
  });
  expect(first).toMatchObject({ status: 200, refusal: "approval_pending" });
  await world.approver.approve(refusalOf(first.message.result).action_id);
  const repeat = toolCall("issue_credit", { cents: 9000, customer: "c_1" }, "another");
  repeat.params._meta = { progressToken: 2, traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-01` };
  const reply = await send(repeat, await openSession(world.agent, "shop"));
  expect([reply.message.id, world.shop.ran]).toEqual(["another", ["credit 9000"]]);
  expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
    operation: "shop.issue_credit",
    verification_status: "verified",
    approvals: [{ approver: world.approver.id }],
  });
});

test("a refusal is a 200 under the same id, digit for digit, with a receipt", async () => {
  const reply = await send(
    '{"jsonrpc":"2.0","id":9007199254740995,"method":"tools/call","params":{"name":"delete_customer"}}',
  );
  expect(reply).toMatchObject({ status: 200, refusal: "policy_blocked" });
  expect(reply.text).toContain('"id":9007199254740995,');
  expect(Object.keys(reply.message.result)).toEqual(["isError", "content", "_meta"]);
  expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
    operation: "shop.delete_customer",
    execution_status: "not_executed",
  });
});

test.each([
  ["a batch", `[${calling('"name":"lookup"')}]`, {}, 400, -32600],
  ["a call with no id", { ...lookup, id: undefined }, {}, 400, -32600],
  ["a call with a null id", { ...lookup, id: null }, {}, 400, -32600],
  ["a call labelled as a listing", lookup, { "mcp-method": "tools/list" }, 400, -32020],
  [
    "a listing labelled as a call",
    { id: 7, method: "tools/list" },
    { "mcp-method": "tools/call" },
    400,
    -32020,
  ],
  ["an answer labelled as a call", { id: 7, result: {} }, { "mcp-method": "tools/call" }, 400, -32020],
  ["a call labelled with another tool", lookup, { "mcp-name": "delete_customer" }, 400, -32020],
  ["a mirrored argument that the call lacks", lookup, { "mcp-param-customer": "c_2" }, 400, -32020],
  ["a stateless call without its envelope", lookup, { "mcp-protocol-version": "2026-07-28" }, 400, -32602],
  ["a key that comes twice", calling('"name":"lookup","name":"delete_customer"'), {}, 400, -32700],
  ["a second spelling of the method", rpc('"method":"ping","Method":"tools/call"'), {}, 400, -32600],
  ["a call that is an answer too", rpc('"method":"tools/call","result":{}'), {}, 400, -32600],
  ["text that is not JSON", "{", {}, 400, -32700],
  ["a task's method in a session", { id: 7, method: "tasks/get" }, {}, 200, -32601],
  ["an unknown notification", { method: "notifications/erase" }, {}, 400, -32601],
  ["a header that the policy does not list", lookup, { "x-dry-run": "1" }, 400, -32600],
  ["an Origin that the policy does not list", lookup, { origin: "https://page.example" }, 403, -32600],
  ["a made-up session", lookup, { "mcp-session-id": "mine" }, 404, -32600],
])("%s is refused with a receipt, and reaches nobody", async (_, message, headers, status, code) => {
  const reply = await send(message, headers);
  expect([reply.status, reply.message.error.code]).toEqual([status, code]);
  expect(reply.message.error.message).toMatch(/^NOT EXECUTED: /);
  expect((await world.agent.receipt(reply.receiptId)).execution_status).toBe("not_executed");
  expect(world.shop.received).toEqual([]);
});

test.each([
  ["a second spelling of the name", '"name":"lookup","Name":"delete_customer"', "bad_request"],
  [
    "a second spelling of an amount",
    '"name":"issue_credit","arguments":{"cents":1,"Cents":9000}',
    "ambiguous_request",
  ],
  ["arguments as text", '"name":"issue_credit","arguments":"{\\"cents\\":9000}"', "bad_request"],
  ["a task", '"name":"lookup","task":{}', "bad_request"],
  ["a name with a space at its end", '"name":"lookup "', "bad_request"],
  ["a tool named like a resource read", '"name":"resources/read"', "bad_request"],
  ["a tool named like a member of every object", '"name":"constructor"', "policy_blocked"],
])("a call with %s is refused in band", async (_, params, code) => {
  const { status, message } = await send(calling(params));
  expect([status, message.id, message.result.isError, refusalOf(message.result).code]).toEqual([
    200,
    7,
    true,
    code,
  ]);
  expect(world.shop.received).toEqual([]);
});

test("a call that holds the agent's own key is refused", async () => {
  const reply = await send(toolCall("lookup", { customer: world.agent.key }));
  expect([refusalOf(reply.message.result).code, world.shop.received]).toEqual(["bad_request", []]);
});

test("only the protocol's and the policy's _meta keys arrive with the client's capabilities", async () => {
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const _meta = {
    progressToken: 3,
    "com.example/team": "a",
    "org.other/account": "b",
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
  await statelessCall(world.agent, "shop", "lookup", { customer: "c_1" }, { _meta });
  expect(world.shop.sent()[0].params._meta).toEqual({
    ...ENVELOPE,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
    progressToken: 3,
    "com.example/team": "a",
  });
});

test("an unlisted header's refusal names a line that an MCP upstream can have", async () => {
  const { message } = await send(lookup, { "x-host": "1" });
  expect(message.error.message).toContain('"headers: { pass: [x-host] }" under upstreams.shop');
  expect(message.error.message).not.toContain("bind");
});

test("a byte-order mark, CRLF and large numbers change nothing", async () => {
  const headers = { ...(await openSession(world.agent, "shop")), origin: "https://host.example" };
  await send(
    `\uFEFF${calling('\r\n"name":"lookup",\r\n"arguments":{"customer":"é","order":9007199254740995}')}\r\n`,
    headers,
  );
  expect(world.shop.ran).toEqual(["lookup é"]);
  expect(world.shop.received.at(-1).text).toContain('"order":9007199254740995}');
  expect(world.shop.received.at(-1).headers.origin).toBeUndefined();
});

test("a session is of no use to another agent, or on another upstream, and neither is the upstream's own id", async () => {
  const headers = await openSession(world.agent, "shop");
  const own = world.shop.received.at(-1).headers["mcp-session-id"];
  const other = await world.gateway.agent();
  world.shop.received = [];
  const replies = await Promise.all([
    post(other, "shop", lookup, { headers }),
    post(other, "shop", lookup, { headers: { ...headers, "mcp-session-id": own } }),
    post(world.agent, "held", lookup, { headers }),
    ...["GET", "DELETE"].map((method) => other.send("/proxy/shop", { method, headers })),
  ]);
  expect(replies.map(({ status, refusal }) => [status, refusal])).toEqual(Array(5).fill([404, "forbidden"]));
  expect(world.shop.received).toEqual([]);
  await world.agent.send("/proxy/shop", { method: "DELETE", headers });
  expect(world.shop.sessions.has(own)).toBe(false);
});

test("a kill of writes lets listings and reads go on, and stops writes and answers", async () => {
  const headers = await openSession(world.agent, "shop");
  await underKill(world.gateway, { scope: `agent:${world.agent.id}`, mode: "writes" }, async () => {
    const messages = [{ id: 1, method: "tools/list" }, lookup, toolCall("fail", {}), { id: 1, result: {} }];
    const refusals = [];
    for (const message of messages) refusals.push((await send(message, headers)).refusal);
    expect(refusals).toEqual([undefined, undefined, "killed", "killed"]);
  });
});

test("a held call that its client has cancelled does not run on approval, and a later one does", async () => {
  const headers = await openSession(world.agent, "held");
  const held = post(world.agent, "held", toolCall("issue_credit", large, 5), { headers });
  const actionId = await pendingAction(world.agent);
  await post(
    world.agent,
    "held",
    { method: "notifications/cancelled", params: { requestId: 5 } },
    { headers },
  );
  await world.approver.approve(actionId);
  expect([(await held).refusal, world.shop.ran]).toEqual(["approval_pending", []]);
  await post(world.agent, "held", toolCall("issue_credit", large, 6), { headers });
  expect(world.shop.ran).toEqual(["credit 9000"]);
});

test("a tool's error is a failed receipt in both eras", async () => {
  const inSession = await send(toolCall("fail", {}), await openSession(world.agent, "shop"));
  for (const reply of [inSession, await statelessCall(world.agent, "shop", "fail", {})]) {
    expect([reply.refusal, reply.message.result.isError]).toEqual([undefined, true]);
    expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
      execution_status: "failed",
      upstream_status: 200,
    });
  }
});

test("an allowed call costs two requests to its shard, and none to Control", async () => {
  const call = () => statelessCall(world.agent, "shop", "lookup", { customer: "c_1" });
  await world.agent.receipt((await call()).receiptId);
  await world.gateway.takeAsked();
  await call();
  const asked = [];
  const sinceThen = async () => {
    // Leases and alarm jobs go on by themselves.
    asked.push(...(await world.gateway.takeAsked()).filter((one) => !/grantLease|heckpoint/.test(one)));
    return asked.map((one) => one.replace(/-\d+/, ""));
  };
  await expect.poll(sinceThen).toEqual(["shard admit", "shard settle"]);
});

test("a shard that is down is a refusal in band", async () => {
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "before" });
  const reply = await send(lookup).finally(() => world.gateway.setFaults());
  expect([reply.status, reply.message.id, refusalOf(reply.message.result).code]).toEqual([
    200,
    7,
    "unavailable",
  ]);
  expect(world.shop.received).toEqual([]);
});
