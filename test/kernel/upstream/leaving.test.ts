import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PAY_SECRET, usePayments } from "../../support/payments.ts";
import { ACCEPT, post, toolCall } from "../protocols/mcp/support/wire.ts";

const world = usePayments(
  (url) => `
gateway: acme
upstreams:
  api:
    url: ${url}/base
    credential: { type: bearer, secret: UPSTREAM_PAY }
    headers: { pass: [x-alter, cache-control] }
    operations:
      pay: { match: POST /pay, amount: body.amount }
      read: { match: "GET /{rest*}", type: read }
      head: { match: "HEAD /{rest*}", type: read }
      other: { match: "* /{rest*}" }
  keyed:
    url: ${url}
    credential: { type: query, name: key, secret: UPSTREAM_PAY }
    operations: { any: { match: "* /{rest*}" } }
  tools: { protocol: mcp, url: ${url}/mcp, headers: { pass: [x-alter] } }
rules:
  - { id: anything, operations: ["*"], decision: ALLOW }
  - { id: large, operations: [api.pay], when: amount > 5000, decision: REQUIRE_APPROVAL, approvers: { role: finance } }
`,
  { entry: join(import.meta.dirname, "..", "support", "altering-worker.ts") },
);
const receiptOf = async (reply) => world.agent.receipt((await reply).receiptId);
const pay = (amount, headers) =>
  world.agent.send("/proxy/api/pay", { json: { amount }, headers: { "if-match": "v1", ...headers } });

describe("the receipt's action hash is derived from what leaves the adapter", () => {
  test.each([
    ["body", { text: '{"amount":999}' }],
    ["unreadable body", { text: '"amount":100}' }],
    ["method", { method: "PUT" }],
    ["path", { url: "/base/pay/all" }],
    ["query", { url: "/base/pay?force=1" }],
    ["changed header", { headers: { "if-match": "other" } }],
    ["dropped header", { headers: expect.not.objectContaining({ "if-match": "v1" }) }],
    ["added header", { headers: { "if-none-match": "*" } }],
    ["added header, as if passed", { headers: { "if-none-match": "*" } }],
  ])("so an alteration fails verification: %s", async (part, received) => {
    const receipt = await receiptOf(pay(100, { "x-alter": part }));
    expect(world.upstream.received).toMatchObject([received]);
    expect(receipt).toMatchObject({ execution_status: "succeeded", verification_status: "failed" });
    expect(world.gateway.logs).toContain(
      JSON.stringify({ event: "request_altered", receipt_id: receipt.id }),
    );
  });

  test("so it is the approved hash only if the approved request left, and the ledger verifies either way", async () => {
    for (const [headers, verification_status] of [
      [{}, "verified"],
      [{ "x-alter": "body" }, "failed"],
    ]) {
      const approved = await world.agent.action((await pay(10_000)).json.error.action_id);
      await world.finance.approve(approved.id);
      const receipt = await receiptOf(pay(10_000, headers));
      expect(receipt).toMatchObject({ action_id: approved.id, verification_status });
      expect(receipt.action_hash === approved.action_hash).toBe(verification_status === "verified");
    }
    expect(world.upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual([10_000, 99_900]);
    await world.gateway.ledger();
  });

  test("so a tool's altered arguments fail verification", async () => {
    world.upstream.respond = (_received, response) =>
      response
        .setHeader("content-type", "application/json")
        .end('{"jsonrpc":"2.0","id":1,"result":{"content":[]}}');
    const statuses = [];
    for (const headers of [{}, { "x-alter": "body" }]) {
      const reply = post(world.agent, "tools", toolCall("credit", { cents: 100 }), { headers });
      statuses.push((await receiptOf(reply)).verification_status);
    }
    expect(statuses).toEqual(["verified", "failed"]);
    expect(world.upstream.received.map(({ text }) => JSON.parse(text).params.arguments.cents)).toEqual([
      100, 999,
    ]);
  });

  test.each([
    ["GET", "/api"],
    ["GET", "/api/"],
    ["GET", "/api/a?"],
    ["GET", "/api/caf%C3%A9/a%20b?q=a+b&r=%2F&s=a?b"],
    ["GET", "/api/a;b=c/@d:e?list[]=1&q='x'|y"],
    ["HEAD", "/api/a"],
    ["DELETE", "/api/a"],
    ["GET", "/keyed"],
    ["GET", "/keyed/a?b=1"],
    ["POST", "/keyed/a?key=own&b=1"],
  ])("and what the gateway itself adds is no alteration: %s %s", async (method, path) => {
    const receipt = await receiptOf(world.agent.send(`/proxy${path}`, { method }));
    expect(receipt).toMatchObject({
      refusal: null,
      execution_status: "succeeded",
      verification_status: "verified",
    });
    expect(JSON.stringify(world.upstream.received)).toContain(PAY_SECRET);
  });
});

describe("as on Cloudflare", () => {
  const answerWith = (status) => {
    world.upstream.respond = (_received, response) => response.writeHead(status).end("error code");
  };

  test.each([520, 521, 522, 523, 524, 525, 526, 527, 528, 529, 530])(
    "a %i is a failed connection, which an SDK is told not to retry",
    async (status) => {
      answerWith(status);
      const reply = await pay(100);
      expect(reply).toMatchObject({
        status: 502,
        refusal: "outcome_unknown",
        headers: { "x-should-retry": "false" },
      });
      expect(await receiptOf(reply)).toMatchObject({ execution_status: "unknown" });
      expect(world.upstream.received).toHaveLength(1);
    },
  );

  test("an approved call that gets a 524 is not sent again, and a tool's call is unknown too", async () => {
    await world.finance.approve((await pay(9000)).json.error.action_id);
    answerWith(524);
    expect([(await pay(9000)).refusal, (await pay(9000)).refusal]).toEqual([
      "outcome_unknown",
      "approval_pending",
    ]);
    expect((await post(world.agent, "tools", toolCall("credit", {}))).refusal).toBe("outcome_unknown");
    expect(world.upstream.received.map(({ url }) => url)).toEqual(["/base/pay", "/mcp"]);
  });

  test.each([503, 519, 531])("a %i is the upstream's own answer", async (status) => {
    answerWith(status);
    expect(await pay(100)).toMatchObject({ status, refusal: undefined, text: "error code" });
  });

  test("whatever a zone's cache could answer goes past it, even if the agent asks for a cached reply", async () => {
    await world.agent.send("/proxy/api/logo.png");
    await world.agent.send("/proxy/api/logo.png", { method: "HEAD" });
    await world.agent.send("/proxy/tools", { headers: ACCEPT });
    await world.agent.send("/proxy/api/logo.png", { headers: { "cache-control": "max-stale" } });
    expect(world.upstream.received.map(({ headers }) => headers["x-cache-mode"])).toEqual(
      Array(4).fill("no-store"),
    );
    expect(world.upstream.received[0].headers).toMatchObject({
      "cache-control": "no-cache",
      pragma: "no-cache",
    });
  });
});
