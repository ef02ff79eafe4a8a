import Stripe from "stripe";
import { beforeEach, expect, test } from "vitest";
import { PAY_SECRET, usePayments } from "../../support/payments.ts";
import { requestsTo, serveData } from "./support.ts";

const stripePolicy = (more) => (url) =>
  `
gateway: acme
upstreams:
  stripe: { preset: stripe, url: "${url}", credential: { type: bearer, secret: UPSTREAM_PAY }, ${more} }
rules:
  - { id: refunds, operations: [stripe.refunds.create], decision: ALLOW }
  - id: large
    operations: [stripe.refunds.create]
    when: currency != "USD" || amount > 5000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }`;

const world = usePayments(stripePolicy("look_ups: true"));

function refund(params, options) {
  const { port } = new URL(world.gateway.url);
  const stripe = new Stripe(world.agent.key, {
    host: "127.0.0.1",
    port,
    protocol: "http",
    maxNetworkRetries: 0,
  });
  return stripe.refunds.create(params, options).catch((error) => error);
}

const actionOf = (error) => world.finance.action(error.raw.action_id);

beforeEach(async () => {
  world.agent = await world.gateway.agent(["support"], { upstream: "stripe" });
  serveData(world.upstream, {
    "/v1/charges/ch_rest": { amount: 9000, amount_refunded: 6000, currency: "usd" },
    "/v1/charges/ch_yen": { amount: 900, amount_refunded: 0, currency: "jpy" },
    "/v1/payment_intents/pi_1": { amount: 9000, currency: "usd" },
    "/v1/charges/ch_down": (response) => response.writeHead(500).end(),
  });
});

test("a full refund counts as what is left of its charge, read from the same account", async () => {
  expect(await refund({ charge: "ch_rest" }, { stripeAccount: "acct_1" })).toEqual({ ok: true });
  expect(requestsTo(world.upstream)).toEqual(["GET /v1/charges/ch_rest", "POST /v1/refunds"]);
  const [lookUp, call] = world.upstream.received;
  expect(lookUp.headers).toMatchObject({
    authorization: `Bearer ${PAY_SECRET}`,
    "stripe-account": "acct_1",
    "stripe-version": call.headers["stripe-version"],
  });
});

test.each([
  [{ payment_intent: "pi_1" }, "/v1/payment_intents/pi_1", { amount: "9000", currency: "USD" }],
  [{ charge: "ch_yen", amount: 500 }, "/v1/charges/ch_yen", { amount: "500", currency: "JPY" }],
  [{ charge: "ch_gone" }, "/v1/charges/ch_gone", { amount: null }],
])("a refund of %j waits with the money that its payment gives", async (params, path, money) => {
  expect(await actionOf(await refund(params))).toMatchObject(money);
  expect(requestsTo(world.upstream)).toEqual([`GET ${path}`]);
});

test("an approved refund is looked up again, and runs", async () => {
  await world.finance.approve((await refund({ payment_intent: "pi_1" })).raw.action_id);
  expect(await refund({ payment_intent: "pi_1" })).toEqual({ ok: true });
  expect(requestsTo(world.upstream).slice(1)).toEqual(["GET /v1/payment_intents/pi_1", "POST /v1/refunds"]);
});

test("an id that is a path causes no look-up", async () => {
  expect(await actionOf(await refund({ charge: "ch_rest/refunds" }))).toMatchObject({ amount: null });
  expect(requestsTo(world.upstream)).toEqual([]);
});

test("a look-up that fails is the SDK's own error, and no refund", async () => {
  const error = await refund({ charge: "ch_down" });
  expect([error instanceof Stripe.errors.StripeError, error.message, requestsTo(world.upstream)]).toEqual([
    true,
    expect.stringContaining("it answered 500"),
    ["GET /v1/charges/ch_down"],
  ]);
});

test("in observe mode the refund is sent all the same, and its receipt says that it would have waited", async () => {
  await world.gateway.setPolicy(stripePolicy("look_ups: true, mode: observe")(world.upstream.url));
  const { lastResponse } = await refund({ charge: "ch_down" });
  expect(requestsTo(world.upstream)).toEqual(["GET /v1/charges/ch_down", "POST /v1/refunds"]);
  expect(await world.agent.receipt(lastResponse.headers["countersign-receipt"])).toMatchObject({
    details: { observed: "REQUIRE_APPROVAL" },
    execution_status: "succeeded",
  });
});

test("nothing is looked up unless the policy asks for it", async () => {
  await world.gateway.setPolicy(stripePolicy("")(world.upstream.url));
  expect(await actionOf(await refund({ charge: "ch_rest" }))).toMatchObject({ amount: null });
  expect(requestsTo(world.upstream)).toEqual([]);
});
