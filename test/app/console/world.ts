import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { launchBrowser, signedInPage } from "../../support/browser.ts";
import { usePayments } from "../../support/payments.ts";

/** Refunds in the caller's currency. Over 5,000 minor units they take one person, and over 100,000 two. */
export const moneyPolicy = (url, { role = "finance", more = "" } = {}) => `
gateway: acme
upstreams:
  pay:
    url: ${url}
    credential: { type: bearer, secret: UPSTREAM_PAY }
    idempotent: true
    operations:
      charge: { match: "GET /v1/charges/{id}", type: read, remember: { emails: "[reply.email]" } }
      refund:
        match: POST /v1/refunds
        target: body.charge
        amount: body.amount
        currency: 'has(body.currency) ? body.currency : "usd"'
        summary: '"Refund on " + body.charge'
      credit:
        match: POST /v1/credits
        facts: { charge: { call: pay.charge, path: { id: body.charge } } }
        amount: facts.charge.amount
        currency: facts.charge.currency
      payout: { match: POST /v1/payouts, amount: body.amount }
  shop:
    url: ${url}/shop
    graphql:
      path: /graphql
      operations:
        mutation.refund: { target: body.order, amount: body.cents, currency: '"USD"' }
sessions: { roles: [support] }
rules:
  - { id: routine, operations: [pay.charge, pay.refund, "shop.*"], decision: ALLOW }
  - id: large
    operations: [pay.refund, shop.mutation.refund]
    when: amount > 5000 && amount <= 100000
    decision: REQUIRE_APPROVAL
    approvers: { role: ${role} }
    standing: { calls: 10, amount: 50000, for: 8h }
  - id: very-large
    operations: [pay.refund]
    when: amount > 100000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance, count: 2 }
    standing: { calls: 10, for: 8h }
  - { id: credits, operations: [pay.credit], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: own, operations: [pay.credit], when: facts.charge.customer != session.customer, decision: BLOCK }
  - { id: payouts, operations: [pay.payout], decision: REQUIRE_APPROVAL, approvers: { role: finance }, monitor: { every: 1h } }
budgets:
  - { id: daily, operations: [pay.refund], when: currency == "USD", amount: 1000000, per: 24h }
${more}
`;

export const CHARGE = {
  customer: "cus_7",
  amount: 12_050,
  currency: "eur",
  email: "ada@shop.example",
  card: "4242",
};

export const answerJson = (body) => (_received, response) =>
  response.setHeader("content-type", "application/json").end(JSON.stringify(body));

/** A gateway under `moneyPolicy`, with `page` signed in as `lead`, who has these roles. */
export function useConsole(roles, policy = moneyPolicy) {
  const world = usePayments(policy);
  // Chromium may have to be installed first.
  beforeAll(async () => {
    world.browser = await launchBrowser();
    world.lead = await world.gateway.person(roles);
    world.page = await signedInPage(world.browser, world.gateway, world.lead);
  }, 600_000);
  afterEach(async () => {
    await world.page.mouse.move(0, 0);
    expect(world.page.problems).toEqual([]);
  });
  afterAll(() => world.browser?.close());
  world.pageOf = async (theirRoles, options) =>
    signedInPage(world.browser, world.gateway, await world.gateway.person(theirRoles), options);
  world.sent = () =>
    world.upstream.received
      .filter(({ method }) => method === "POST")
      .map(({ text }) => JSON.parse(text).amount);
  return world;
}

export const buttonNamed = (on, name) => on.getByRole("button", { name, exact: true });

/** Presses a button or follows a link, and waits for the page that it leads to. */
export async function go(page, name, role = "button", within = page) {
  await Promise.all([
    page.waitForEvent("load"),
    within.getByRole(role, { name, exact: true }).first().click(),
  ]);
}

/** What a part of the page says, with one space between its words. */
export async function textIn(page, selector = "main") {
  return (await page.locator(selector).allInnerTexts()).join(" ").replace(/\s+/g, " ");
}

/** For what a page learns by refreshing itself. */
export const comesToSay = (page, text, selector) => expect.poll(() => textIn(page, selector)).toContain(text);
