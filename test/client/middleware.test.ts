import { join } from "node:path";
import { Hono } from "hono";
import { afterEach, describe, expect, test, vi } from "vitest";
import { bundleWorker } from "../../src/app/cli/dev/bundle.ts";
import { countersigned, createVerifier } from "../../src/client/middleware.ts";
import { paymentsPolicy, refund, usePayments } from "../support/payments.ts";

const service = {
  name: "billing",
  compatibilityDate: "2026-12-01",
  modules: true,
  script: await bundleWorker(join(import.meta.dirname, "worker.ts")),
  serviceBindings: { GATEWAY: "countersign" },
};
const world = usePayments(
  (url) =>
    paymentsPolicy(`${url}/base`, {
      rules: `
  - { id: credits, operations: [billing.credit], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: unbound, operations: [unbound.any], decision: ALLOW }`,
    })
      .replace("sensitivity: 10", "headers: { bind: [x-account] }")
      .replace(
        "upstreams:",
        `upstreams:
  billing: { adapter: service, binding: UPSTREAM_BILLING, operations: { credit: { match: POST /credits } } }
  unbound: { adapter: service, binding: UPSTREAM_PAY, operations: { any: { match: GET / } } }`,
      ),
  { workers: [service], bindings: { serviceBindings: { UPSTREAM_BILLING: "billing" } } },
);
afterEach(() => vi.useRealTimers());

const options = (more = {}) => ({
  gateway: "acme",
  upstream: "pay",
  jwks: `${world.gateway.url}/.well-known/jwks.json`,
  ...more,
});

/** The last request that reached the upstream, as its service would see it, with some parts replaced. */
function forwarded({ headers = {}, ...changes } = {}) {
  const received = world.upstream.received.at(-1);
  const { method, url, body } = { ...received, ...changes };
  const kept = Object.entries({ ...received.headers, ...headers }).filter(([, value]) => value !== null);
  return new Request(world.upstream.url + url, { method, body, headers: kept });
}

test("a service learns the agent, the action and the approvers, once", async () => {
  const { token, action_hash, action } = await world.approvedRefund();
  const { receiptId } = await refund(world.agent, 9000, { headers: { "countersign-token": token } });
  const verify = createVerifier(options());
  expect(await verify(forwarded())).toEqual({
    agent: world.agent.id,
    operations: ["pay.refund"],
    approvers: [world.finance.id],
    actionHash: action_hash,
    requestDigest: action.request_digest,
    receiptId,
  });
  await expect(verify(forwarded())).rejects.toMatchObject({ code: "assertion_replayed" });
});

describe("the middleware", () => {
  const answer = async (request, more) => {
    const app = new Hono()
      .use(countersigned(options(more)))
      .all("*", async ({ req }) => new Response(await req.text()));
    const reply = await app.fetch(request);
    return reply.status === 403 ? (await reply.json()).error.code : reply.text();
  };
  const BODY = '{"charge":"ch_1","amount":1}';

  test.each([
    ["nothing changed", {}, BODY],
    ["a proxy's header added", { headers: { "x-forwarded-for": "10.0.0.1" } }, BODY],
    ["no assertion", { headers: { "countersign-assertion": null } }, "assertion_missing"],
    ["a made-up assertion", { headers: { "countersign-assertion": "a.b.c" } }, "assertion_invalid"],
    ["another body", { body: BODY.replace("1}", "9}") }, "request_changed"],
    ["another method", { method: "PUT" }, "request_changed"],
    ["another path", { url: "/base/v1/payouts" }, "request_changed"],
    ["a query added", { url: "/base/v1/refunds?amount=9" }, "request_changed"],
    ["a bound header changed", { headers: { "content-type": "text/plain" } }, "request_changed"],
    ["a bound header added", { headers: { "x-account": "other" } }, "request_changed"],
  ])("given a forwarded call with %s", async (_, changes, expected) => {
    await refund(world.agent, 1);
    expect(await answer(forwarded(changes))).toBe(expected);
  });

  test("refuses edited claims, an agent's token, another's assertion, a retired key and an old call", async () => {
    const { token } = await world.approvedRefund();
    await refund(world.agent, 1);
    const [head, claims, signature] = world.upstream.received[0].headers["countersign-assertion"].split(".");
    const edited = JSON.stringify({
      ...JSON.parse(Buffer.from(claims, "base64url")),
      approvers: ["finance-lead"],
    });
    const carrying = (assertion) => forwarded({ headers: { "countersign-assertion": assertion } });
    const { keys } = await world.gateway.jwks();
    const retired = {
      keys: keys.map((key) => ({ ...key, retired_at: new Date(Date.now() - 600_000).toISOString() })),
    };
    const answers = [
      await answer(carrying([head, Buffer.from(edited).toString("base64url"), signature].join("."))),
      await answer(carrying(token)),
      await answer(forwarded(), { upstream: "other" }),
      await answer(forwarded(), { gateway: "other" }),
      await answer(forwarded(), { jwks: retired }),
    ];
    expect(await answer(forwarded(), { jwks: { keys } })).toBe(BODY);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 66_000 });
    expect([...answers, await answer(forwarded())]).toEqual(Array(6).fill("assertion_invalid"));
  });

  test("asks a shared store whether the call is new", async () => {
    await refund(world.agent, 1);
    expect(await answer(forwarded(), { spend: async () => false })).toBe("assertion_replayed");
  });
});

describe("a service binding", () => {
  test("carries a call from a Worker's client, once approved, to a Worker's middleware", async () => {
    const worker = await world.gateway.runtime.miniflare.getWorker("billing");
    const calling = worker.fetch("https://billing.invalid/agent", { method: "POST", body: world.agent.key });
    const pending = async () => (await world.agent.must("GET", "/actions?status=pending")).items;
    await expect.poll(pending).toHaveLength(1);
    const [{ id, action }] = await pending();
    expect(action.network_scope).toEqual([]);
    await world.finance.approve(id);
    expect(await (await calling).json()).toMatchObject({
      agent: world.agent.id,
      approvers: [world.finance.id],
      text: "cents=5",
    });
    expect((await worker.fetch("https://billing.invalid/credits", { method: "POST" })).status).toBe(403);
  });

  test("that is missing is named, and the call is not executed", async () => {
    const reply = await world.agent.send("/proxy/unbound/");
    expect(reply.json.message).toBe("NOT EXECUTED: The gateway has no service binding named UPSTREAM_PAY.");
  });
});

const KEY = { kty: "OKP", crv: "Ed25519", x: "AA", kid: "one" };

test.each([
  [undefined, 'no list of "keys"'],
  [{ keys: {} }, 'no list of "keys"'],
  [{ keys: [KEY, null] }, "keys[1] is not an Ed25519 key"],
  [{ keys: [{ ...KEY, kty: "oct" }] }, "keys[0] is not an Ed25519 key"],
  [{ keys: [{ ...KEY, crv: "X25519" }] }, "keys[0] is not an Ed25519 key"],
  [{ keys: [{ ...KEY, x: 1 }] }, "keys[0] is not an Ed25519 key"],
  [{ keys: [{ ...KEY, kid: undefined }] }, "keys[0] is not an Ed25519 key"],
  [{ keys: [{ ...KEY, retired_at: 0 }] }, '"retired_at" that is not text'],
])("a verifier refuses to start with the keys %j", (jwks, cause) => {
  expect(() => createVerifier({ gateway: "acme", upstream: "billing", jwks })).toThrow(cause);
});
