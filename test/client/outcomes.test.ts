import Stripe from "stripe";
import { describe, expect, test } from "vitest";
import { Countersign } from "../../src/client/client.ts";
import { usePayments } from "../support/payments.ts";
import { refundService } from "../support/refund-service.ts";

const upstream = (url, more = "") =>
  `{ url: "${url}", ${more} operations: { refund: { match: POST /v1/refunds, amount: body.amount } } }`;
const world = usePayments(
  (url) => `
gateway: acme
upstreams:
  plain: ${upstream(url)}
  dedupes: ${upstream(url, "idempotent: true,")}
  forgetful: ${upstream(url, "keep_replies: false,")}
  stripe: { preset: stripe, url: "${url}", credential: { secret: UPSTREAM_PAY } }
  slack: { preset: slack, url: "${url}", credential: { secret: UPSTREAM_PAY } }
rules:
  - { id: all, operations: ["*.refund", "stripe.*", "slack.*"], decision: ALLOW }
  - id: large
    operations: ["*.refund", stripe.refunds.create]
    when: amount > 5000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
risk: { approval_at: 101 }
`,
);

const run = "on_approval";
const client = (options = {}) =>
  new Countersign({ url: world.gateway.url, key: world.agent.key, ...options });
const approving = { onPending: ({ id }) => void world.finance.approve(id) };
const request = (upstream = "plain", amount = 9000) => ({
  upstream,
  method: "POST",
  path: "/v1/refunds",
  json: { amount },
});
const refund = (gateway, name = "plain") =>
  gateway.fetch(`/proxy/${name}/v1/refunds`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: '{"amount":9000}',
  });
const sent = () => world.upstream.received.length;
const kill = () =>
  world.gateway.admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "test" });
const hasRun = (id) => expect.poll(async () => (await world.agent.action(id)).outcome).not.toBeNull();

function service(...script) {
  const made = refundService({ deduplicates: true, script });
  world.upstream.respond = made.respond;
  return made;
}

describe("reply", () => {
  test("waits through the approval and the run, and can be read again", async () => {
    service();
    const { id, ...action } = await client().propose(request(), { run, intent: "ticket-7" });
    expect(action).toMatchObject({ status: "pending", run, intent: "ticket-7", outcome: null });
    await expect(client().reply(id, { timeout: 0 })).rejects.toMatchObject({ code: "approval_pending" });
    const [reply] = await Promise.all([client().reply(id), world.finance.approve(id)]);
    expect([await reply.json(), await (await client().reply(id)).json(), sent()]).toEqual([
      { id: "re_1" },
      { id: "re_1" },
      1,
    ]);
    expect((await client().wait(id)).outcome).toEqual({
      execution_status: "succeeded",
      receipt_id: reply.headers.get("countersign-receipt"),
      upstream_status: 200,
    });
  });

  test("gives the upstream's own error as a reply, and throws a denial", async () => {
    service(400);
    expect((await client().reply((await client().propose(request("plain", 1), { run })).id)).status).toBe(
      400,
    );
    const { id } = await client().propose(request(), { run });
    await world.finance.deny(id, "No.");
    await expect(client().reply(id)).rejects.toThrow(/^NOT EXECUTED.*No\./);
    expect(sent()).toBe(1);
  });

  test("says what became of a call whose reply is not kept", async () => {
    const { id } = await client().propose(request("forgetful", 1), { run });
    await expect(client().reply(id)).rejects.toMatchObject({
      code: "already_executed",
      retryable: false,
      earlierAttempt: { execution_status: "succeeded", upstream_status: 200 },
    });
  });

  test("never says NOT EXECUTED of a call that ran and cannot be read", async () => {
    const { id } = await client().propose(request("plain", 1), { run });
    await hasRun(id);
    await expect(client({ key: "cs_wrong" }).wait(id)).rejects.toThrow(/^OUTCOME UNKNOWN/);
    const badGateway = (one) =>
      one.url.endsWith("/reply") ? Promise.resolve(new Response("", { status: 502 })) : fetch(one);
    await expect(client({ fetch: badGateway }).reply(id, { timeout: 0 })).rejects.toThrow(/^OUTCOME UNKNOWN/);
    await world.gateway.setFaults({ object: "shard", operation: "admit", when: "before" });
    await expect(client().reply(id, { timeout: 0 })).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringMatching(/^OUTCOME UNKNOWN/),
    });
  });
});

test("an unknown outcome is retryable only where the upstream deduplicates", async () => {
  const { refunds } = service("drop", undefined, "drop");
  const approved = async (name) => (await client().propose(request(name, 1))).id;
  const id = await approved("dedupes");
  await expect(client().execute(id)).rejects.toMatchObject({ code: "outcome_unknown", retryable: true });
  expect([await (await client().execute(id)).json(), refunds.length]).toEqual([{ id: "re_1" }, 1]);

  const lost = await approved("plain");
  await expect(client().execute(lost)).rejects.toMatchObject({ retryable: false, earlierAttempt: null });
  await expect(client().execute(lost)).rejects.toMatchObject({
    retryable: false,
    earlierAttempt: { execution_status: "unknown" },
  });
  expect(sent()).toBe(3);
});

describe("fetch", () => {
  test("with run, a call that it gave up on runs once approved, and a repeat collects the reply", async () => {
    service();
    const gaveUp = await refund(client({ run, timeout: 0 }));
    expect((await gaveUp.json()).message).toContain("It will run by itself");
    await world.finance.approve(gaveUp.headers.get("countersign-action"));
    await expect.poll(sent).toBe(1);
    const reply = await refund(client({ run }));
    expect([await reply.json(), reply.headers.get("countersign-replayed"), sent()]).toEqual([
      { id: "re_1" },
      "true",
      1,
    ]);
  });

  test("with run, it gives the run's last answer, and no 429 that the gateway goes on from", async () => {
    const { refunds } = service(429);
    const reply = await refund(client({ run, ...approving }));
    expect([await reply.json(), refunds.length, sent()]).toEqual([{ id: "re_1" }, 1, 2]);
  });

  test.each([
    ["dedupes", null, 2],
    ["plain", "outcome_unknown", 1],
  ])("with run, a lost reply is recovered only where that is safe (%s)", async (name, refusal, sends) => {
    const { refunds } = service("drop");
    const reply = await refund(client({ run, ...approving }), name);
    expect([reply.headers.get("countersign-refusal"), refunds.length, sent()]).toEqual([refusal, 1, sends]);
  });

  test("goes on waiting when the approval is withdrawn before its repeat", async () => {
    let isWithdrawn = false;
    async function withdrawing(one) {
      const id = one.headers.get("countersign-action");
      if (!id || isWithdrawn) return fetch(one);
      isWithdrawn = true;
      await world.finance.must("POST", `/actions/${id}/withdraw`, {});
      const reply = await fetch(one);
      await world.finance.approve(id);
      return reply;
    }
    const { status } = await refund(client({ ...approving, fetch: withdrawing }));
    expect([status, isWithdrawn, sent()]).toEqual([200, true, 1]);
  });

  test("lets an SDK recover the lost reply of an approved call, with nobody asked twice", async () => {
    const { refunds } = service("drop");
    const gateway = client({ ...approving, upstreams: { "https://api.stripe.com": "stripe" } });
    const httpClient = Stripe.createFetchHttpClient(gateway.fetch);
    const stripe = new Stripe(world.agent.key, { httpClient, telemetry: false });
    const { id } = await stripe.refunds.create({ charge: "ch_1", amount: 9000 });
    expect([id, refunds.length, sent()]).toEqual(["re_1", 1, 2]);
    expect((await world.agent.must("GET", "/actions")).items).toHaveLength(1);
  });
});

describe("a tool call", () => {
  const start = (name, amount, id = "run-1:call-1") => client().startCall(id, request(name, amount));
  const lead = ({ status, text }) => `${status} ${text.split(":")[0]}`;

  test("runs once for its id, however often it is started", async () => {
    service();
    const done = { status: "succeeded", text: '{"id":"re_1"}', actionId: null };
    expect([await start("plain", 1), await start("plain", 1), sent()]).toEqual([done, done, 1]);
    expect([(await start("plain", 1, "run-1:call-2")).text, sent()]).toEqual(['{"id":"re_2"}', 2]);
  });

  test("that waits is one action, and gives its reply to whoever resumes or starts it again", async () => {
    service();
    const call = await start();
    expect([call.status, await start(), await client().resumeCall(call)]).toEqual(["pending", call, call]);
    expect((await start("plain", 9000, "run-2:call-1")).actionId).not.toBe(call.actionId);
    const [done] = await Promise.all([
      client().resumeCall(call, { timeout: 20_000 }),
      world.finance.approve(call.actionId),
    ]);
    expect(done).toEqual({ status: "succeeded", text: '{"id":"re_1"}', actionId: call.actionId });
    expect([await client().resumeCall(call), (await start()).text, sent()]).toEqual([done, done.text, 1]);
  });

  const endings = [
    ["plain", 400, "failed NOT EXECUTED", 1],
    ["plain", 500, "unknown OUTCOME UNKNOWN", 1],
    ["plain", "drop", "unknown OUTCOME UNKNOWN", 1],
    ["dedupes", "drop", 'succeeded {"id"', 2],
  ];
  test.each(endings)("allowed at %s and answered with %s is %s", async (name, step, words, sends) => {
    service(step);
    expect([lead(await start(name, 1)), sent()]).toEqual([words, sends]);
  });

  test.each([...endings, ["forgetful", 0, "succeeded ALREADY EXECUTED", 1]])(
    "approved at %s and answered with %s is %s",
    async (name, step, words, sends) => {
      service(step || undefined);
      const call = await start(name);
      await world.finance.approve(call.actionId);
      expect([lead(await client().resumeCall(call)), sent()]).toEqual([words, sends]);
    },
  );

  test("has failed if its receipt says so, as of Slack's 200", async () => {
    world.upstream.respond = (_, response) =>
      response.setHeader("content-type", "application/json").end('{"ok":false,"error":"is_archived"}');
    const message = { path: "/chat.postMessage", json: { channel: "C1", text: "Hello" } };
    const call = await client().startCall("a", { upstream: "slack", method: "POST", ...message });
    expect([lead(call), call.text.includes("is_archived")]).toEqual(["failed NOT EXECUTED", true]);
  });

  test("is not executed when it is blocked, denied, cancelled or killed", async () => {
    const blocked = await client().startCall("a", { ...request(), path: "/v1/other" });
    const calls = [await start("plain", 9001), await start("plain", 9002), await start("plain", 9003)];
    await world.finance.deny(calls[0].actionId, "No.");
    await client().cancel(calls[1].actionId);
    const ended = [blocked, await client().resumeCall(calls[0]), await client().resumeCall(calls[1])];
    await world.gateway.setFaults({ object: "shard", operation: "admit", when: "before" });
    await world.finance.approve(calls[2].actionId);
    await kill();
    await world.gateway.setFaults();
    ended.push(await client().resumeCall(calls[2]));
    expect([ended.map(lead), sent()]).toEqual([Array(4).fill("not_executed NOT EXECUTED"), 0]);
  });

  test("that ran before a kill is reported as run, without its reply", async () => {
    service();
    const call = await start();
    await world.finance.approve(call.actionId);
    await hasRun(call.actionId);
    await kill();
    const ended = await client().resumeCall(call);
    expect([lead(ended), ended.text.includes("re_1")]).toEqual(["succeeded ALREADY EXECUTED", false]);
  });

  test.each([
    ["is lost", () => Promise.reject(new TypeError("fetch failed"))],
    ["is a proxy's 504", () => new Response("", { status: 504 })],
  ])("may have run when the gateway's answer %s", async (_, answer) => {
    const gateway = client({ fetch: (one) => fetch(one).then(answer) });
    expect([lead(await gateway.startCall("a", request("plain", 1))), sent()]).toEqual([
      "unknown OUTCOME UNKNOWN",
      1,
    ]);
  });

  test("with no id, or a path that a URL would change, is not sent", async () => {
    let sends = 0;
    const gateway = client({ fetch: async () => Response.json(++sends) });
    for (const id of ["", undefined, "é"])
      await expect(gateway.startCall(id, request())).rejects.toThrow("A call's id");
    for (const path of ["v1", "/a/../b", "/a/%2E%2e", "/a/.\t./b", "/a\\b", "/a?b", "/a#b", "/a/.. "])
      await expect(gateway.startCall("a", { ...request(), path })).rejects.toThrow("not a plain path");
    expect(sends).toBe(0);
  });
});
