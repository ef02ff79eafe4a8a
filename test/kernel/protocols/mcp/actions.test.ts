import { afterAll, expect, test } from "vitest";
import { refusalOf, textOf, underKill } from "./support/clients.ts";
import { serveShop, shopPolicy, useShop } from "./support/shop.ts";
import { messageOf, openSession, post, statelessCall, toolCall } from "./support/wire.ts";

const modern = await serveShop({ sessions: false });
afterAll(() => modern.close());

const world = useShop((url) =>
  shopPolicy(url).replace("upstreams:", `upstreams:\n  modern: { protocol: mcp, url: "${modern.url}" }`),
);
const large = { customer: "c_1", cents: 9000 };
const credit = toolCall("issue_credit", large);

function propose(message, { upstream = "shop", ...more } = {}) {
  const request = {
    upstream,
    method: "POST",
    path: "",
    body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    ...more,
  };
  return world.agent.api("POST", "/actions", { request });
}

const execute = (id) => world.agent.api("POST", `/actions/${id}/execute`);

test("a proposed tool call is executed once, in a session of the gateway's own, without its unlisted _meta", async () => {
  const { id, status } = (
    await propose({ ...credit, params: { ...credit.params, _meta: { account: "other" } } })
  ).json;
  expect([status, world.shop.received]).toEqual(["pending", []]);
  await world.approver.approve(id);
  expect(textOf(messageOf(await execute(id)).result)).toBe("credit 9000");
  expect(world.shop.sent()[0].params).toEqual({ ...credit.params, _meta: {} });
  await expect.poll(() => world.shop.sessions.size).toBe(0);
  expect([(await execute(id)).refusal, world.shop.ran]).toEqual(["already_executed", ["credit 9000"]]);
});

test("a proposed call is executed on a server that speaks only 2026-07-28, and its error is a failed receipt", async () => {
  const reply = await execute((await propose(toolCall("fail", {}), { upstream: "modern" })).json.id);
  expect(textOf(messageOf(reply).result)).toBe("It broke.");
  expect((await world.agent.receipt(reply.receiptId)).execution_status).toBe("failed");
});

test("a proposal's token is good for the same call from an MCP client, and for no other", async () => {
  const { id } = (await propose(credit)).json;
  await world.approver.approve(id);
  const headers = { "countersign-token": (await world.agent.action(id)).token };
  const call = (given) => statelessCall(world.agent, "shop", "issue_credit", given, { headers });
  const refusals = [
    (await call({ ...large, cents: 9001 })).refusal,
    (await call(large)).refusal,
    (await call(large)).refusal,
  ];
  expect([refusals, world.shop.ran]).toEqual([
    ["digest_mismatch", undefined, "token_spent"],
    ["credit 9000"],
  ]);
});

test("a call that came from a client is executed in that client's session", async () => {
  const headers = await openSession(world.agent, "shop");
  const { action_id } = refusalOf((await post(world.agent, "shop", credit, { headers })).message.result);
  await world.approver.approve(action_id);
  await execute(action_id);
  expect([world.shop.sent("initialize").length, world.shop.ran]).toEqual([1, ["credit 9000"]]);
});

test("executing under a kill does not even shake hands", async () => {
  const { id } = (await propose(toolCall("lookup", { customer: "c_1" }))).json;
  await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, async () => {
    expect([(await execute(id)).refusal, world.shop.received]).toEqual(["killed", []]);
  });
});

test.each([
  ["a listing", { id: 1, method: "tools/list" }, {}, /Only tools\/call/],
  ["a session", credit, { headers: { "mcp-session-id": "theirs" } }, /Leave out Mcp-Session-Id/],
  [
    "a further round",
    { ...credit, params: { ...credit.params, requestState: "asked" } },
    {},
    /cannot hold requestState/,
  ],
  ["another path", credit, { path: "/admin" }, /no further path/],
])("a proposal with %s is refused, and says why", async (_, message, more, words) => {
  const reply = await propose(message, more);
  expect([reply.status, reply.json.detail]).toEqual([400, expect.stringMatching(words)]);
});
