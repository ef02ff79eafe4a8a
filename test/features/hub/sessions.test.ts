// The sessions that /gate/mcp keeps with its clients, and for them with each server.
import { expect, test } from "vitest";
import { refusalOf, textOf } from "../../kernel/protocols/mcp/support/clients.ts";
import { said } from "../../kernel/protocols/mcp/support/shop.ts";
import { openSession, post, statelessCall, toolCall } from "../../kernel/protocols/mcp/support/wire.ts";
import { callerOf } from "../../support/caller.ts";
import { ERAS, HUB, LARGE, useHub } from "./support.ts";

const world = useHub();
const counter = (server) => {
  let count = 0;
  server.registerTool("count", {}, () => said(String(++count)));
};

test("each client has its own session with a server, which outlives a restart and ends with the client's", async () => {
  world.old.extend = counter;
  const [one, other] = [await openSession(world.agent, HUB), await openSession(world.agent, HUB)];
  const count = (headers) => post(world.agent, HUB, toolCall("old__count", {}), { headers });
  const counted = async (headers) => textOf((await count(headers)).message.result);
  expect([await counted(one), await counted(one), await counted(other)]).toEqual(["1", "2", "1"]);
  await world.gateway.restart();
  expect(await counted(one)).toBe("3");
  const open = world.old.sessions.size;
  expect((await world.agent.send(HUB, { method: "DELETE", headers: one })).status).toBe(204);
  await expect.poll(() => world.old.sessions.size).toBe(open - 1);
  expect([(await count(one)).status, await counted(other)]).toEqual([404, "2"]);
});

test("a session is its opener's: not another agent's, nor a session key's of the same agent", async () => {
  const headers = await openSession(world.agent, HUB);
  const others = [
    await world.gateway.agent(),
    callerOf(world.gateway, await world.agent.must("POST", "/sessions", {})),
  ];
  for (const other of others)
    expect((await post(other, HUB, toolCall("old__lookup", { customer: "c" }), { headers })).status).toBe(
      404,
    );
  expect(world.old.received).toEqual([]);
});

test("calls that start at once share one session, though they have the same id", async () => {
  world.old.extend = counter;
  const before = world.old.sessions.size;
  const replies = await Promise.all([1, 2, 3].map(() => statelessCall(world.agent, HUB, "old__count", {})));
  expect(replies.map(({ message }) => [message.id, textOf(message.result)]).sort()).toEqual([
    [1, "1"],
    [1, "2"],
    [1, "3"],
  ]);
  await expect.poll(() => world.old.sessions.size).toBe(before + 1);
});

test.each(ERAS)(
  "%s: an approved call runs once in a new session when the server has forgotten the old",
  async (kind) => {
    const client = await world.connect(kind);
    await world.approver.approve(refusalOf(await client.call("old__issue_credit", LARGE)).action_id);
    world.old.sessions.clear();
    expect(textOf(await client.call("old__issue_credit", LARGE))).toBe("credit 9000");
    world.old.sessions.clear();
    expect(await client.toolNames()).toContain("old__lookup");
    expect(world.old.ran).toEqual(["credit 9000"]);
  },
);

test("a server that answers a forgotten session with a 400 gets a new one too", async () => {
  const client = await world.connect("sdk 1.x");
  await client.call("old__lookup", { customer: "c_1" });
  world.old.sessions.clear();
  world.old.around = async (_, answer) => {
    const reply = await answer();
    return reply.status === 404 ? new Response("Bad Request: No valid session ID", { status: 400 }) : reply;
  };
  expect(textOf(await client.call("old__lookup", { customer: "c_2" }))).toBe("lookup c_2");
});
