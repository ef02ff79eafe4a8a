// Hosted clients' headers, and servers with a query in their URL or a balancer before them.
import { describe, expect, test } from "vitest";
import { countersign } from "../../../support/cli.ts";
import { CLIENTS, connectClient, NEGOTIATING, refusalOf, textOf } from "./support/clients.ts";
import { useShop } from "./support/shop.ts";
import { openSession, post, statelessCall, toolCall } from "./support/wire.ts";

const QUERY = "?toolsets=issues%2Cpulls&readonly";
const HUB = "/gate/mcp";
const LARGE = { customer: "c_1", cents: 9000 };

const world = useShop(
  (url) => `
gateway: acme
upstreams:
  shop:
    protocol: mcp
    url: ${url}${QUERY}
    credential: { type: query, name: key, secret: UPSTREAM_SHOP }
    operations:
      lookup: { type: read }
      fail: { facts: { customer: { call: lookup, arguments: { customer: '"c_9"' } } } }
rules:
  - { id: reads, operations: [shop.lookup, shop.until_cancelled], decision: ALLOW }
  - { id: informed, operations: [shop.fail], when: facts.customer != null, decision: ALLOW }
  - { id: credits, operations: [shop.issue_credit], decision: REQUIRE_APPROVAL }`,
);

const ENDPOINTS = [
  ["/proxy/shop", ""],
  [HUB, "shop__"],
];

const HOSTED = {
  "X-Anthropic-Client": "ClaudeAI",
  "Anthropic-Version": "2023-06-01",
  "Anthropic-Beta": "mcp-client-2025-11-20",
  "X-OpenAI-Session": "v1/abc",
  "X-OpenAI-Subject": "v1/def",
  "X-Goog-Api-Client": "gl-node/24",
  "X-Envoy-Expected-Rq-Timeout-Ms": "600000",
  "X-Vercel-Id": "fra1::abc",
  "Request-Id": "|abc.1.",
  "Request-Context": "appId=cid-v1:abc",
  "X-Forwarded-For": "192.0.2.1",
};
const TRACING = {
  "x-client-request-id": "r1",
  "x-ms-client-request-id": "r2",
  "x-cloud-trace-context": "1/2",
};

/** Two backends take turns, unless the cookie names one. Each knows only its own sessions. The cookie's value changes with every reply. */
function balance(shop) {
  const homes = new Map();
  const balancer = { strays: [], turn: 0 };
  shop.around = async ({ headers, method }, answer, response) => {
    const backend = /\bbackend=secret-(\d)/.exec(headers.cookie)?.[1] ?? String(balancer.turn++ % 2);
    const session = headers["mcp-session-id"];
    if (session && (homes.get(session) !== backend || !headers.cookie?.includes("cors=1"))) {
      balancer.strays.push(method);
      return new Response("No such session.", { status: 404 });
    }
    const reply = await answer();
    if (!session) homes.set(reply.headers.get("mcp-session-id"), backend);
    response.setHeader("set-cookie", [
      `backend=secret-${backend}-${shop.received.length}==; Expires=Wed, 01 Jan 2100 00:00:00 GMT; Path=/`,
      "cors=1; SameSite=None; Secure",
    ]);
    return reply;
  };
  world.closers.push(() => Object.assign(shop, { around: null }));
  return balancer;
}

describe.each(ENDPOINTS)("at %s", (path, prefix) => {
  const lookup = toolCall(`${prefix}lookup`, { customer: "c_1" });

  test("a hosted client's headers work in both eras, and only those for tracing reach the server", async () => {
    const headers = { ...HOSTED, ...TRACING };
    const replies = [
      await post(world.agent, path, lookup, {
        headers: { ...(await openSession(world.agent, path)), ...headers },
      }),
      await statelessCall(world.agent, path, `${prefix}lookup`, { customer: "c_1" }, { headers }),
    ];
    expect(replies.map(({ message }) => message.result?.content ?? message)).toEqual(
      Array(2).fill([{ type: "text", text: "lookup c_1" }]),
    );
    for (const received of world.shop.received.filter(({ message }) => message?.method === "tools/call")) {
      expect(received.headers).toMatchObject(TRACING);
      expect(Object.keys(HOSTED).filter((name) => name.toLowerCase() in received.headers)).toEqual([]);
    }
  });

  test.each(CLIENTS)("%s: the URL's query goes with every request, the gateway's own too", async (kind) => {
    const client = await connectClient(world, kind, path);
    await client.listTools();
    await client.call(`${prefix}fail`);
    const { action_id } = refusalOf(await client.call(`${prefix}issue_credit`, LARGE));
    await world.approver.approve(action_id);
    await world.agent.api("POST", `/actions/${action_id}/execute`);
    await client.transport.terminateSession();
    expect(world.shop.ran).toEqual(["lookup c_9", "credit 9000"]);
    expect([...new Set(world.shop.received.map(({ url }) => new URL(url).search))]).toEqual([
      `${QUERY}&key=shop_secret_0123456789`,
    ]);
  });

  test.each(["sdk 1.x", "client 2.x"])(
    "%s: a sticky cookie keeps each session on its backend, whatever sends the request",
    async (kind) => {
      const balancer = balance(world.shop);
      for (const client of [await connectClient(world, kind, path), await connectClient(world, kind, path)]) {
        world.shop.ran = [];
        await client.listTools();
        await client.call(`${prefix}fail`);
        const { action_id } = refusalOf(await client.call(`${prefix}issue_credit`, LARGE));
        await world.approver.approve(action_id);
        await world.agent.api("POST", `/actions/${action_id}/execute`);
        const stop = new AbortController();
        await expect(
          client.call(
            `${prefix}until_cancelled`,
            {},
            { signal: stop.signal, onprogress: () => stop.abort() },
          ),
        ).rejects.toThrow();
        await expect
          .poll(() => world.shop.ran)
          .toEqual(["lookup c_9", "credit 9000", "started", "cancelled"]);
        await client.transport.terminateSession();
      }
      await expect
        .poll(() => new Set(world.shop.received.map(({ method }) => method)))
        .toEqual(new Set(["POST", "GET", "DELETE"]));
      expect(balancer.strays).toEqual([]);
      expect(
        world.shop.received.filter(({ headers }) => headers.cookie && !headers["mcp-session-id"]),
      ).toEqual([]);
    },
  );

  test("the agent can neither read a sticky cookie nor send one", async () => {
    balance(world.shop);
    const headers = { ...(await openSession(world.agent, path)), cookie: "backend=mine" };
    const replies = [
      await post(world.agent, path, lookup, { headers }),
      await post(world.agent, path, toolCall(`${prefix}issue_credit`, LARGE), { headers }),
    ];
    const action = await world.agent.action(replies[1].headers["countersign-action"]);
    const decoded = headers["mcp-session-id"]
      .split(/[:.]/)
      .map((part) => Buffer.from(part, "base64url").toString());
    expect(textOf(replies[0].message.result)).toBe("lookup c_1");
    expect(
      JSON.stringify([
        replies.map((reply) => [reply.headers, reply.text]),
        headers,
        decoded,
        action,
        (await world.gateway.ledger()).text,
      ]),
    ).not.toContain("secret-");
    expect(JSON.stringify(world.shop.received)).not.toContain("mine");
  });
});

test("a client may repeat the URL's query, and can neither change it nor add to it", async () => {
  const statusWith = async (query) =>
    (await statelessCall(world.agent, `/proxy/shop${query}`, "lookup", { customer: query })).status;
  for (const query of [
    "?toolsets=all",
    "?TOOLSETS=all",
    "?toolsets[]=all",
    "?%74oolsets=all",
    "?readonly=false",
    "?admin=1",
    `${QUERY}&toolsets=all`,
    "?readonly;toolsets=all",
  ])
    expect([query, await statusWith(query)]).toEqual([query, 404]);
  expect(await statusWith(QUERY)).toBe(200);
  expect(world.shop.ran).toEqual([`lookup ${QUERY}`]);
});

test("a header that nobody knows is refused with the line that admits it", async () => {
  const { message } = await statelessCall(
    world.agent,
    "shop",
    "lookup",
    { customer: "c" },
    { headers: { "x-toolsets": "all" } },
  );
  expect([message.error.message, world.shop.received]).toEqual([
    expect.stringContaining("headers: { pass: [x-toolsets] }"),
    [],
  ]);
});

test("a session id whose cookie was changed, or that is another agent's, is no session", async () => {
  balance(world.shop);
  const headers = await openSession(world.agent, "shop");
  const id = headers["mcp-session-id"];
  const changed = {
    ...headers,
    "mcp-session-id": id.slice(0, 20) + (id[20] === "A" ? "B" : "A") + id.slice(21),
  };
  world.shop.received.length = 0;
  const ping = (agent, sent) => post(agent, "shop", { id: 1, method: "ping" }, { headers: sent });
  const replies = [await ping(world.agent, changed), await ping(await world.gateway.agent(), headers)];
  expect([replies.map(({ status }) => status), world.shop.received]).toEqual([[404, 404], []]);
});

test("a server with a query and a balancer can be imported, and a stateless client reaches its sessions", async () => {
  const balancer = balance(world.shop);
  const { stdout, stderr } = await countersign(["import", "mcp", world.shop.url + QUERY]);
  expect(stdout + stderr).toMatch(/toolsets=issues%2Cpulls&readonly.*issue_credit/s);
  expect([...new Set(world.shop.received.map(({ url }) => new URL(url).search))]).toEqual([QUERY]);
  const { around } = world.shop;
  world.shop.around = (received, ...more) =>
    received.message?.method === "server/discover"
      ? new Response(null, { status: 400 })
      : around(received, ...more);
  const client = await connectClient(world, NEGOTIATING, HUB);
  expect([textOf(await client.call("shop__lookup", { customer: "c_1" })), balancer.strays]).toEqual([
    "lookup c_1",
    [],
  ]);
  expect(world.shop.received.at(-1).headers.cookie).toContain("cors=1");
});
