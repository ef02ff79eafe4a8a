import { describe, expect, test } from "vitest";
import { hashJson } from "../../../../src/kernel/model/hash.ts";
import {
  CLIENTS,
  connectClient,
  NEGOTIATING,
  pendingAction,
  refusalOf,
  textOf,
  underKill,
} from "./support/clients.ts";
import { SHOP_SECRET, useShop } from "./support/shop.ts";

const world = useShop();
const large = { customer: "c_1", cents: 9000 };

describe.each(CLIENTS)("%s", (kind) => {
  test("an allowed call runs with the upstream's credential, in the client's own revision", async () => {
    const client = await connectClient(world, kind);
    expect(textOf(await client.call("lookup", { customer: "c_1" }))).toBe("lookup c_1");
    expect(world.shop.received.find(({ message }) => message?.method === "tools/call").headers).toMatchObject(
      {
        authorization: `Bearer ${SHOP_SECRET}`,
        "mcp-protocol-version": kind === NEGOTIATING ? "2026-07-28" : "2025-11-25",
      },
    );
    expect(JSON.stringify(world.shop.received)).not.toContain(world.agent.key);
  });

  test("a blocked call and one over budget are results that a model can act on, and the session lives", async () => {
    const client = await connectClient(world, kind);
    const blocked = await client.call("delete_customer");
    expect(blocked.isError).toBe(true);
    expect(textOf(blocked)).toMatch(
      /^NOT EXECUTED: Rule "no-deletes" blocks shop.delete_customer.*tell the user/s,
    );
    const over = await client.call("issue_credit", { customer: "c_1", cents: 20001 });
    expect([over.isError, refusalOf(over).code]).toEqual([true, "budget_exceeded"]);
    await client.call("issue_credit", { customer: "c_1", cents: 10 });
    expect(world.shop.ran).toEqual(["credit 10"]);
  });

  test("a waiting call runs once when it is repeated after approval", async () => {
    const client = await connectClient(world, kind);
    // Once it has listed the tools, a client checks each result against the tool's output schema.
    await client.listTools();
    const waiting = await client.call("issue_credit", large);
    const { code, action_id, approval_url } = refusalOf(waiting);
    expect([waiting.isError, code, world.shop.ran]).toEqual([true, "approval_pending", []]);
    expect(textOf(waiting)).toMatch(/^NOT EXECUTED: Waiting for approval.*exactly the same arguments/s);
    expect(textOf(waiting)).toContain(approval_url);
    expect((await world.approver.action(action_id)).action).toMatchObject({
      operation: "shop.issue_credit",
      target: "c_1",
      parameters: { body: large },
      request_digest: hashJson({
        upstream: "shop",
        method: "tools/call",
        name: "issue_credit",
        arguments: large,
      }),
    });
    await world.approver.approve(action_id);
    expect(refusalOf(await client.call("issue_credit", { ...large, cents: 9001 })).code).toBe(
      "approval_pending",
    );
    expect((await client.call("issue_credit", large)).structuredContent).toEqual({ cents: 9000 });
    expect(refusalOf(await client.call("issue_credit", large)).code).toBe("approval_pending");
    expect(world.shop.ran).toEqual(["credit 9000"]);
  });

  test("a held call goes on by itself when it is approved, and says so when it is denied", async () => {
    const client = await connectClient(world, kind, "held");
    const approved = client.call("issue_credit", large);
    await world.approver.approve(await pendingAction(world.agent));
    expect(textOf(await approved)).toBe("credit 9000");
    const denied = client.call("issue_credit", { ...large, cents: 8000 });
    await world.approver.deny(await pendingAction(world.agent), "Too much.");
    expect(textOf(await denied)).toMatch(/^NOT EXECUTED: .* denied this call.*Too much/);
    expect(world.shop.ran).toEqual(["credit 9000"]);
  });

  test("a kill stops calls, listings and handshakes, until it is released", async () => {
    const client = await connectClient(world, kind);
    await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, async () => {
      expect(textOf(await client.call("lookup", { customer: "c_1" }))).toMatch(
        /^NOT EXECUTED: A kill switch/,
      );
      await expect(client.listTools()).rejects.toThrow(/A kill switch/);
      const before = world.shop.sent("initialize").length + world.shop.sent("server/discover").length;
      await expect(connectClient(world, kind)).rejects.toThrow(/A kill switch/);
      expect(world.shop.sent("initialize").length + world.shop.sent("server/discover").length).toBe(before);
    });
    expect([world.shop.sent("tools/call"), world.shop.sent("tools/list")]).toEqual([[], []]);
    expect(textOf(await client.call("lookup", { customer: "c_1" }))).toBe("lookup c_1");
  });

  test("an approved call that elicits runs once, on one approval and one charge to the budget", async () => {
    const client = await connectClient(world, kind);
    const transfer = { customer: "c_1", cents: 15000 };
    await world.approver.approve(refusalOf(await client.call("transfer", transfer)).action_id);
    expect(textOf(await client.call("transfer", transfer))).toBe("transfer 15000");
    await client.call("issue_credit", { customer: "c_1", cents: 5000 });
    expect(refusalOf(await client.call("issue_credit", { customer: "c_1", cents: 1 })).code).toBe(
      "budget_exceeded",
    );
    expect(world.shop.ran).toEqual(["transfer 15000", "credit 5000"]);
  });

  test("progress arrives while the call runs, and cancelling reaches the tool", async () => {
    const client = await connectClient(world, kind);
    const stop = new AbortController();
    const call = client.call("until_cancelled", {}, { signal: stop.signal, onprogress: () => stop.abort() });
    await expect(call).rejects.toThrow();
    await expect.poll(() => world.shop.ran).toEqual(["started", "cancelled"]);
  });

  test("cancelling reaches a tool that has sent nothing yet", async () => {
    const client = await connectClient(world, kind);
    const stop = new AbortController();
    const call = client.call("until_cancelled", {}, { signal: stop.signal }).catch(() => {});
    await expect.poll(() => world.shop.ran).toEqual(["started"]);
    stop.abort();
    await call;
    await expect.poll(() => world.shop.ran).toEqual(["started", "cancelled"]);
  });

  test("resources and prompts are judged by their URI, name and arguments", async () => {
    const client = await connectClient(world, kind);
    const read = (path) => client.readResource({ uri: `shop://files/${path}` });
    await read("public/a");
    await expect(read("secret/a")).rejects.toThrow(/NOT EXECUTED: No rule allows shop.resources\/read/);
    for (const path of ["public/../secret/a", "public/%2E%2e/secret/a", "public/.\t./secret/a"])
      await expect(read(path)).rejects.toThrow(/NOT EXECUTED/);
    await client.getPrompt({ name: "greet", arguments: { who: "you" } });
    await expect(client.getPrompt({ name: "greet", arguments: { who: "root" } })).rejects.toThrow(
      /NOT EXECUTED/,
    );
    expect(world.shop.ran).toEqual(["read shop://files/public/a", "greet you"]);
  });

  test("a listing leaves out the tools that the agent can never call", async () => {
    const namesFor = async (...roles) =>
      (await connectClient(world, kind, "shop", await world.gateway.agent(roles))).toolNames();
    const usual = ["lookup", "issue_credit", "fail", "transfer", "until_cancelled"];
    expect(await namesFor("support")).toEqual(usual);
    expect(await namesFor("support", "manager")).toEqual(usual.toSpliced(2, 0, "delete_customer"));
    expect(await namesFor("visitor")).toEqual([]);
  });
});
