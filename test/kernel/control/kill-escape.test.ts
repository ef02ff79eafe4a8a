import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { refund, usePayments } from "../../support/payments.ts";
import { post, toolCall } from "../protocols/mcp/support/wire.ts";
import { engageKill, releaseKills } from "../support/connections.ts";

const basePolicy = (url) => ({
  gateway: "acme",
  upstreams: {
    pay: {
      url: `${url}/pay`,
      operations: {
        refund: { match: "POST /v1/refunds", type: "transfer_funds" },
        charge: { match: "GET /v1/charges/{id}", type: "read" },
        close: { match: "DELETE /v1/accounts/{id}", type: "delete" },
      },
    },
    store: {
      url: `${url}/store`,
      operations: { files: { match: "* /files/{rest*}" }, other: { match: "* /{rest*}" } },
    },
    watched: { url: `${url}/watched`, mode: "observe" },
    tools: { protocol: "mcp", url: `${url}/mcp`, operations: { credit: { type: "transfer_funds" } } },
    shop: { url: `${url}/shop`, graphql: { path: "/graphql", operations: {} } },
  },
  rules: [{ id: "anything", operations: ["*"], decision: "ALLOW" }],
});
const world = usePayments((url) => JSON.stringify(basePolicy(url)));

/** Applies the first policy with an edit to its upstreams. Gives the error if it is refused. */
function apply(edit) {
  const policy = basePolicy(world.upstream.url);
  edit(policy.upstreams, policy);
  return world.gateway.admin.send("/gate/v1/policy", { method: "PUT", body: JSON.stringify(policy) });
}
beforeEach(async () => expect((await apply(() => {})).status).toBe(200));
afterEach(() => releaseKills(world.gateway));

function rename(names, from, to) {
  names[to] = names[from];
  delete names[from];
}

const send = (method, path) => () => world.agent.send(`/proxy${path}`, { method });
const tool = (name) => () => post(world.agent, "tools", toolCall(name, {}));
const graphql = (query) => () => world.agent.send("/proxy/shop/graphql", { json: { query } });
const refunding = () => refund(world.agent, 1);

/** By kill: a call that it stops, and the edits that would get such a call past it. */
const ESCAPES = [
  [
    "operation:pay.refund",
    "all",
    refunding,
    {
      "renaming the operation": ({ pay }) => rename(pay.operations, "refund", "repay"),
      "renaming its upstream": (all) => rename(all, "pay", "billing"),
      "swapping its route with another's": ({ pay: { operations: ops } }) => {
        [ops.refund, ops.close] = [ops.close, ops.refund];
      },
      "changing its match beside a catch-all": ({ pay }) => {
        pay.operations.refund.match = "POST /v2/refunds";
        pay.operations.rest = { match: "* /{rest*}" };
      },
      "leaving it to observe mode": ({ pay }) => {
        delete pay.operations.refund;
        pay.mode = "observe";
      },
      "adding a second upstream at its address": (all) => Object.assign(all, { again: all.pay }),
      "adding an upstream below its address": (all) => {
        all.deep = { url: `${all.pay.url}/v1`, operations: { go: { match: "POST /refunds" } } };
      },
      "adding an upstream above its address": (all) => {
        all.root = { url: world.upstream.url, operations: { go: { match: "POST /pay/{rest*}" } } };
      },
      "moving the upstream while renaming the operation": ({ pay }) => {
        pay.url = "https://pay.example/pay";
        rename(pay.operations, "refund", "repay");
      },
      "reaching it as another upstream's host": (all) => {
        all.store.hosts = { pay: { url: all.pay.url } };
        all.store.operations.go = { match: "POST /v1/refunds", host: "pay" };
      },
    },
  ],
  [
    "operation:pay.close",
    "all",
    send("DELETE", "/pay/v1/accounts/a_1"),
    {
      "adding a more specific route": ({ pay }) => {
        pay.operations.one = { match: "DELETE /v1/accounts/a_1" };
      },
      "adding a route with a prefix": ({ pay }) => {
        pay.operations.some = { match: "DELETE /v1/accounts/a_{id}" };
      },
    },
  ],
  [
    "operation:store.files",
    "all",
    send("POST", "/store/files/a/b"),
    {
      "adding a route for one method": ({ store }) => {
        store.operations.posts = { match: "POST /files/{rest*}" };
      },
      "adding a deeper route": ({ store }) => {
        store.operations.deep = { match: "* /files/{folder}/b" };
      },
      "removing it from above a catch-all": ({ store }) => delete store.operations.files,
      "narrowing its method above a catch-all": ({ store }) => {
        store.operations.files.match = "GET /files/{rest*}";
      },
      "narrowing its depth above a catch-all": ({ store }) => {
        store.operations.files.match = "* /files/{name}";
      },
    },
  ],
  [
    "upstream:pay",
    "all",
    refunding,
    {
      "renaming the upstream": (all) => rename(all, "pay", "billing"),
      "observing its address under another name": (all) => {
        all.seen = { url: all.pay.url, mode: "observe" };
      },
    },
  ],
  [
    "upstream:watched",
    "all",
    send("POST", "/watched/anything"),
    { "renaming an upstream that is only observed": (all) => rename(all, "watched", "seen") },
  ],
  [
    "all",
    "writes",
    refunding,
    {
      "making a write a read": ({ pay }) => Object.assign(pay.operations.refund, { type: "read" }),
      "widening a read's match over a write": ({ pay }) => {
        delete pay.operations.refund;
        pay.operations.charge.match = "* /v1/{rest*}";
      },
      "declaring an observed write as a read": ({ watched }) => {
        watched.operations = { go: { match: "POST /go", type: "read" } };
      },
      "making a tool a read": ({ tools }) => Object.assign(tools.operations.credit, { type: "read" }),
      "declaring a tool as a read": ({ tools }) =>
        Object.assign(tools.operations, { wipe: { type: "read" } }),
      "declaring a mutation as a read": ({ shop }) => {
        shop.graphql.operations["mutation.refund"] = { type: "read" };
      },
    },
  ],
  [
    "operation:tools.wipe",
    "all",
    tool("wipe"),
    {
      "renaming an undeclared tool's upstream": (all) => rename(all, "tools", "kit"),
      "reaching the server as plain HTTP": (all) => {
        all.plain = { url: world.upstream.url, operations: { rpc: { match: "POST /mcp" } } };
      },
    },
  ],
  [
    "upstream:tools",
    "all",
    tool("credit"),
    { "renaming an MCP upstream": (all) => rename(all, "tools", "kit") },
  ],
  [
    "operation:shop.mutation.refund",
    "all",
    graphql("mutation { refund }"),
    {
      "renaming a mutation's upstream": (all) => rename(all, "shop", "mall"),
      "making the endpoint a plain route": (all) => {
        all.shop = { url: all.shop.url, operations: { any: { match: "POST /graphql" } } };
      },
    },
  ],
  [
    "operation:shop.query.secrets",
    "all",
    send("GET", "/shop/graphql?query=%7Bsecrets%7D"),
    {
      "making the endpoint a plain route for GET": (all) => {
        all.shop = { url: all.shop.url, operations: { any: { match: "GET /graphql", type: "read" } } };
      },
    },
  ],
];

describe.each(ESCAPES)("under a kill of %s (%s)", (scope, mode, call, edits) => {
  test.each(Object.entries(edits))(
    "%s is refused, naming the kill, until its release",
    async (_name, edit) => {
      const { id } = await engageKill(world.gateway, scope, mode);
      expect(await apply(edit)).toMatchObject({
        status: 409,
        text: expect.stringContaining(`${id} (${scope}`),
      });
      expect([(await call()).refusal, world.upstream.received]).toEqual(["killed", []]);
      await releaseKills(world.gateway);
      expect((await apply(edit)).status).toBe(200);
    },
  );
});

test.each([
  [
    "operation:pay.refund",
    ({ pay }) => delete pay.operations.refund,
    ({ pay }) => rename(pay.operations, "refund", "repay"),
  ],
  ["upstream:pay", (all) => delete all.pay, (all) => rename(all, "pay", "billing")],
  ["operation:tools.credit", (all) => delete all.tools, (all) => rename(all, "tools", "kit")],
])(
  "what %s stops may be removed, and comes back only under its own name",
  async (scope, remove, addRenamed) => {
    const { id } = await engageKill(world.gateway, scope);
    expect((await apply(remove)).status).toBe(200);
    expect(await apply(addRenamed)).toMatchObject({ status: 409, text: expect.stringContaining(id) });
    expect((await apply(() => {})).status).toBe(200);
    const reply = await (scope.includes("tools") ? tool("credit") : refunding)();
    expect([reply.refusal, world.upstream.received]).toEqual(["killed", []]);
  },
);

test("a kill of one agent's writes holds against a change of type too", async () => {
  const { id } = await engageKill(world.gateway, `agent:${world.agent.id}`, "writes");
  const refused = await apply(({ pay }) => Object.assign(pay.operations.refund, { type: "read" }));
  expect([refused.status, refused.json.error.kill_id]).toEqual([409, id]);
  expect([(await refunding()).refusal, world.upstream.received]).toEqual(["killed", []]);
});

const HARMLESS = {
  "a new rule": (_all, { rules }) => rules.push({ id: "no", operations: ["pay.close"], decision: "BLOCK" }),
  "a new route": ({ pay }) => Object.assign(pay.operations, { payout: { match: "POST /v1/payouts" } }),
  "a catch-all below it": ({ pay }) => Object.assign(pay.operations, { rest: { match: "* /{rest*}" } }),
  "another operation's new name": ({ pay }) => rename(pay.operations, "close", "shut"),
  "another upstream's new name": (all) => rename(all, "shop", "mall"),
  "a new upstream elsewhere": (all) =>
    Object.assign(all, { crm: { ...all.pay, url: "https://crm.example" } }),
  "a wider match": ({ pay }) => Object.assign(pay.operations.refund, { match: "POST /{version}/refunds" }),
  "another type of write": ({ pay }) => Object.assign(pay.operations.refund, { type: "write" }),
  "observe mode": ({ pay }) => Object.assign(pay, { mode: "observe" }),
};

test.each([
  ["operation:pay.refund", "all"],
  ["upstream:pay", "all"],
  ["all", "writes"],
])("edits that leave a kill of %s (%s) whole are accepted, and it goes on holding", async (scope, mode) => {
  for (const [name, edit] of Object.entries(HARMLESS)) {
    await engageKill(world.gateway, scope, mode);
    expect(await apply(edit), name).toMatchObject({ status: 200 });
    expect((await refunding()).refusal, name).toBe("killed");
    await releaseKills(world.gateway);
    await apply(() => {});
  }
  expect(world.upstream.received).toEqual([]);
});

test("under a kill of everything any rename is accepted, and the new name is stopped too", async () => {
  await engageKill(world.gateway, "all");
  expect((await apply((all) => rename(all, "pay", "billing"))).status).toBe(200);
  const reply = await send("POST", "/billing/v1/refunds")();
  expect([reply.refusal, world.upstream.received]).toEqual(["killed", []]);
});
