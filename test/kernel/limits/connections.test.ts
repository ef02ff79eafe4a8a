import { expect, test } from "vitest";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { ACCEPT } from "../protocols/mcp/support/wire.ts";
import { inLanes, openRequest } from "../support/connections.ts";

const policy = (url) =>
  paymentsPolicy(url).replace("upstreams:", `upstreams:\n  tools: { protocol: mcp, url: ${url}/mcp }`);
// One shard, so that every agent shares it.
const world = usePayments(policy, { vars: { SHARDS: "1" } });
const WAIT = { prefer: "wait=45" };
const LIMIT = "200 waiting connections";

function openStream(agent, path = "/proxy/tools") {
  const { sent, reply } = openRequest(world.gateway, agent, path, { headers: ACCEPT });
  sent.end();
  return reply;
}

/** Gives the upstream's side of each stream. */
function serveStreams() {
  const served = [];
  world.upstream.respond = ({ method }, response) =>
    method === "GET"
      ? served.push(response.writeHead(200, { "content-type": "text/event-stream" })) &&
        response.write("data: {}\n\n")
      : response.end();
  return served;
}

async function untilWaiting(count) {
  const waits = [];
  await expect
    .poll(async () =>
      waits.push(...(await world.gateway.takeAsked()).filter((one) => one.endsWith("awaitDecision"))),
    )
    .toBe(count);
}

/** The agent's whole share: 100 streams, 99 long polls and one held call. */
async function withFullShare(work) {
  const served = serveStreams();
  const id = (await refund(world.agent, 9000)).json.error.action_id;
  const streams = await inLanes(100, 10, () => openStream(world.agent));
  expect(new Set(streams.map(({ status }) => status))).toEqual(new Set([200]));
  await world.gateway.takeAsked();
  const polls = Array.from({ length: 99 }, () => world.agent.api("GET", `/actions/${id}`, undefined, WAIT));
  const held = refund(world.agent, 9000, { headers: WAIT });
  await untilWaiting(100);
  try {
    await work(id);
  } finally {
    await world.finance.approve(id);
    await Promise.all([held, ...polls]);
    for (const response of served) response.end();
  }
  return { held: await held, polls: await Promise.all(polls) };
}

test("held calls, long polls and streams share 200 connections, and one more is told so at once", async () => {
  const { held, polls } = await withFullShare(async () => {
    expect(await refund(world.agent, 9001, { headers: WAIT })).toMatchObject({
      refusal: "approval_pending",
      text: expect.stringContaining(LIMIT),
    });
    const stream = await openStream(world.agent);
    expect([stream.refusal, await stream.ended]).toEqual(["rate_limited", expect.stringContaining(LIMIT)]);
    expect(world.upstream.received).toHaveLength(100);
    expect((await refund(world.agent, 1)).status).toBe(200);
    expect((await openStream(await world.gateway.agent())).status).toBe(200);
  });
  expect(held.status).toBe(200);
  expect(polls.filter(({ json }) => json.status === "pending")).toEqual([]);
  expect(world.upstream.received.filter(({ text }) => text.includes("9000"))).toHaveLength(1);
  expect((await openStream(world.agent)).status).toBe(200);
});

test("a long poll past the limit is told of it", async () => {
  await withFullShare(async (id) => {
    expect(await world.agent.api("GET", `/actions/${id}`, undefined, WAIT)).toMatchObject({
      refusal: "rate_limited",
      text: expect.stringContaining(LIMIT),
    });
  });
});
