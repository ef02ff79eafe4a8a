import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { ACCEPT, ENVELOPE } from "../protocols/mcp/support/wire.ts";
import { engageKill, openRequest, releaseKills } from "../support/connections.ts";

const policy = (url) => `
gateway: acme
upstreams:
  tools: { protocol: mcp, url: ${url}/mcp }
  feed:
    url: ${url}
    operations:
      events: { match: GET /events, type: read }
      generate: { match: POST /generate }
rules:
  - { id: anything, operations: ["*"], decision: ALLOW }
`;
const world = usePayments(policy);
const CHECK_EVERY = 3000;
const EVENT = 'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n';

/** The upstream's side of each stream, in order. */
let served = [];
beforeEach(async () => {
  served = [];
  world.upstream.respond = (_received, response) => {
    served.push(response);
    response.writeHead(200, { "content-type": "text/event-stream" }).write(EVENT);
  };
  await world.gateway.retime(CHECK_EVERY);
});
afterEach(async () => {
  for (const response of served) response.end();
  await world.gateway.setFaults();
  await releaseKills(world.gateway);
  await world.gateway.setPolicy(policy(world.upstream.url));
});

async function open(agent, path, options, body) {
  const { sent, reply } = openRequest(world.gateway, agent, path, options);
  sent.end(body);
  expect((await reply).status).toBe(200);
  return Object.assign(await reply, { sent, upstream: served.at(-1) });
}

const LISTEN = {
  jsonrpc: "2.0",
  id: 1,
  method: "subscriptions/listen",
  params: { _meta: ENVELOPE, notifications: {} },
};
const listenHeaders = {
  ...ACCEPT,
  "content-type": "application/json",
  "mcp-protocol-version": "2026-07-28",
  "mcp-method": LISTEN.method,
};
const STREAMS = [
  ["an MCP GET stream", "tools", (agent) => open(agent, "/proxy/tools", { headers: ACCEPT })],
  [
    "an MCP subscription",
    "tools",
    (agent) =>
      open(agent, "/proxy/tools", { method: "POST", headers: listenHeaders }, JSON.stringify(LISTEN)),
  ],
  ["an HTTP event stream", "feed", (agent) => open(agent, "/proxy/feed/events")],
];

async function expectEnded({ ended, upstream }) {
  await ended;
  await expect.poll(() => upstream.closed).toBe(true);
}

/** After several more checks, an event still reaches the client. */
async function expectFlowing(stream) {
  await world.gateway.takeAsked();
  const checks = [];
  await expect
    .poll(async () =>
      checks.push(...(await world.gateway.takeAsked()).filter((one) => /noteStream|confirmEpoch/.test(one))),
    )
    .toBeGreaterThan(5);
  stream.upstream.write(EVENT.replace("tools", "prompts"));
  await expect.poll(() => stream.text).toContain("prompts");
}

describe.each(STREAMS)("%s", (_name, upstream, openStream) => {
  test("is counted by a kill of its agent, and ended, while a neighbour's goes on", async () => {
    await world.gateway.retime(null);
    const stream = await openStream(world.agent);
    const neighbour = await openStream(await world.gateway.agent());
    expect(await engageKill(world.gateway, `agent:${world.agent.id}`)).toMatchObject({
      in_flight: 1,
      in_flight_calls: [{ agent: world.agent.id }],
    });
    await world.gateway.retime(CHECK_EVERY);
    await expectEnded(stream);
    await expectFlowing(neighbour);
  });

  test.each([
    ["a kill of its upstream", () => engageKill(world.gateway, `upstream:${upstream}`)],
    ["a kill of everything", () => engageKill(world.gateway, "all")],
    [
      "the revocation of its key",
      ({ id, keyId }) => world.gateway.admin.must("DELETE", `/principals/${id}/keys/${keyId}`),
    ],
    ["the deactivation of its agent", ({ id }) => world.gateway.admin.must("DELETE", `/principals/${id}`)],
    ["a move of its upstream", () => world.gateway.setPolicy(policy(`${world.upstream.url}/moved`))],
    ["a shard that cannot say", () => world.gateway.setFaults({ object: "shard", when: "before" })],
  ])("is ended at both ends by %s", async (_cause, stop) => {
    const stream = await openStream(world.agent);
    await stop(world.agent);
    await expectEnded(stream);
    expect(world.upstream.received).toHaveLength(1);
  });

  test("outlives a kill of writes and an unrelated change of policy", async () => {
    const stream = await openStream(world.agent);
    expect(await engageKill(world.gateway, `agent:${world.agent.id}`, "writes")).toMatchObject({
      in_flight: 0,
    });
    await world.gateway.setPolicy(`${policy(world.upstream.url)}deny_for: 2h`);
    await expectFlowing(stream);
  });

  test("is no longer counted once its client has left", async () => {
    const stream = await openStream(world.agent);
    stream.sent.destroy();
    await expectEnded(stream);
    const inFlight = async () => {
      await releaseKills(world.gateway);
      return (await engageKill(world.gateway, `agent:${world.agent.id}`)).in_flight;
    };
    await expect.poll(inFlight).toBe(0);
  });
});

test("a write's streaming reply is counted by a kill, and finishes with its true outcome", async () => {
  const stream = await open(world.agent, "/proxy/feed/generate", { method: "POST" });
  const watched = await open(world.agent, "/proxy/feed/events");
  expect(await engageKill(world.gateway, `agent:${world.agent.id}`)).toMatchObject({ in_flight: 2 });
  await expectEnded(watched);
  stream.upstream.end(EVENT);
  expect(await stream.ended).toBe(EVENT + EVENT);
  expect(await world.agent.receipt(stream.receiptId)).toMatchObject({ execution_status: "succeeded" });
});
