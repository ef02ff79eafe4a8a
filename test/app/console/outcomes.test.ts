import { expect, test } from "vitest";
import { indexed, settled } from "../../features/activity/support.ts";
import { callerOf } from "../../support/caller.ts";
import { signIn } from "../../support/passkey.ts";
import { refund, refundRequest } from "../../support/payments-policy.ts";
import { waitingRefund } from "./fixtures.ts";
import { answerJson, buttonNamed, CHARGE, comesToSay, go, moneyPolicy, textIn, useConsole } from "./world.ts";

const world = useConsole(["finance", "admin"]);

const row = async (id, path = "?view=history") => {
  await world.page.open(path);
  return textIn(world.page, `#open-${id}`);
};

async function approved(amount, options) {
  const action = await waitingRefund(world.agent, amount, options);
  await world.lead.approve(action.id);
  return action;
}

async function giveGrant(page, id, total) {
  await page.open(`/actions/${id}`);
  await page.getByLabel("Also allow further calls").check();
  if (total) await page.getByLabel("Total (USD)").fill(total);
  await go(page, "Approve");
}

test.each([
  [
    "fails",
    (_, response) => response.writeHead(402).end(),
    "Failed",
    "was sent and failed: the upstream answered 402",
    "Retry",
  ],
  [
    "never answers",
    (_, response) => response.destroy(),
    "Unknown",
    "was sent and may have run",
    "Possible repeat",
  ],
  ["accepts", answerJson({}), "Succeeded", "was sent and succeeded", "Repeat"],
])(
  "an approved call that the upstream %s is shown so in every list and page, and so is asking again",
  async (_, respond, label, words, again) => {
    const { page, agent } = world;
    const { id } = await approved(9000);
    world.upstream.respond = respond;
    const { receiptId } = await settled(
      agent,
      refund(agent, 9000, { headers: { "idempotency-key": "first" } }),
    );

    for (const list of ["?view=history", `/principals/${agent.id}`])
      expect(await row(id, list)).toContain(label);
    await page.open(`/actions/${id}`);
    expect(await textIn(page, "#status")).toMatch(new RegExp(`^${label} `));
    expect(await textIn(page, "#progress")).toContain(words);
    await go(page, "See the receipt", "link");
    expect([page.url().endsWith(receiptId), await textIn(page)]).toEqual([
      true,
      expect.stringContaining(`${label} The call ${words}`),
    ]);

    const next = await agent.must(
      "POST",
      "/actions",
      { request: refundRequest(9000) },
      { "countersign-intent": "again" },
    );
    expect(await row(next.id, "?view=all")).toContain(again);
    await page.open(`/actions/${next.id}`);
    expect(await textIn(page)).toContain(`That call ${words}`);
    expect(world.sent()).toEqual([9000]);
  },
);

test("a resend settles an unknown outcome, and a replay is not shown as a second call", async () => {
  const { page, agent, upstream } = world;
  const { id } = await approved(9000);
  const send = () => refund(agent, 9000, { headers: { "idempotency-key": "k" } });
  upstream.respond = (_, response) => response.destroy();
  const lost = await settled(agent, send());
  await page.open(`/actions/${id}`);
  upstream.respond = answerJson({});
  await settled(agent, send());
  await comesToSay(page, "Succeeded", "#status");
  expect((await send()).headers["countersign-replayed"]).toBe("true");

  await indexed(world.gateway);
  await page.open(`/activity?agent=${agent.id}`);
  expect(await page.locator("tbody .badge").allInnerTexts()).toEqual([
    "Replayed",
    "Succeeded",
    "Succeeded later",
    "Asked for approval",
  ]);
  await go(page, "pay.refund", "link");
  expect(await textIn(page)).toContain("Replayed Nothing was sent");
  await page.open(`/receipts/${lost.receiptId}`);
  expect(await textIn(page)).toContain(
    "A later receipt supersedes this one. The call was sent and succeeded.",
  );
  expect(await buttonNamed(page, "Record finding").count()).toBe(0);
  expect(world.sent()).toEqual([9000, 9000]);
});

test("the approver is told that an action runs by itself, and sees it succeed", async () => {
  const { page } = world;
  const { id } = await waitingRefund(world.agent, 9000, { headers: { "countersign-run": "on-approval" } });
  expect(await row(id, "")).toContain("Runs on approval");
  await page.open(`/actions/${id}`);
  expect(await textIn(page, "#decide")).toContain("This runs by itself");
  await go(page, "Approve");
  await comesToSay(page, "The call was sent and succeeded.");
  expect(world.sent()).toEqual([9000]);
});

test("an approval is withdrawn in time, and whoever is too late is told that the call ran", async () => {
  const { page, agent, lead } = world;
  const { id } = await approved(9000);
  await page.open(`/actions/${id}`);
  await page.getByText("Changed your mind?").click();
  await go(page, "Withdraw my approval");
  expect(await textIn(page)).toMatch(
    new RegExp(`Your approval is withdrawn.*${lead.id} withdrew their approval`),
  );
  expect((await refund(agent, 9000)).status).toBe(428);

  await lead.approve(id);
  await page.open(`/actions/${id}`);
  await page.getByText("Changed your mind?").click();
  await page.route(
    "**/withdraw",
    (route) => settled(agent, refund(agent, 9000)).then(() => route.continue()),
    { times: 1 },
  );
  await go(page, "Withdraw my approval");
  expect(await textIn(page, "#notice")).toContain("too late to withdraw it. The call was sent and succeeded");
  expect(world.sent()).toEqual([9000]);
});

test("a waiting call that is paid under a standing grant says so, and names the grant", async () => {
  const { page, agent } = world;
  const [first, second] = [await waitingRefund(agent, 6000), await waitingRefund(agent, 7000)];
  await giveGrant(page, first.id);
  await settled(agent, refund(agent, 7000));
  expect(await row(second.id)).toContain("Succeeded Standing grant");
  await page.open(`/actions/${second.id}`);
  expect(await textIn(page)).not.toMatch(/Cancelled|Void/);
  await go(page, `the standing grant ${first.id.replace("act", "grant")}`, "link");
  expect([page.url().endsWith(first.id), world.sent()]).toEqual([true, [7000]]);
});

test("money is shown with its currency, and a total of 250.00 is 250 dollars", async () => {
  const { page, agent } = world;
  const yen = await waitingRefund(agent, 0, { json: { charge: "ch_yen", amount: 9000, currency: "jpy" } });
  const { id } = await waitingRefund(agent, 9000);
  expect([await row(yen.id), await row(id)]).toEqual([
    expect.stringContaining("¥9,000"),
    expect.stringContaining("$90.00"),
  ]);

  for (const [typed, cause] of [
    ["2.505", "USD has 2 decimal places"],
    ["501", "at most $500.00"],
  ]) {
    await giveGrant(page, id, typed);
    expect([await textIn(page, ".field-error"), await page.getByLabel("Total (USD)").inputValue()]).toEqual([
      expect.stringContaining(cause),
      typed,
    ]);
  }
  await giveGrant(page, id, "250.00");
  const statuses = [];
  for (const amount of [20_000, 5001]) statuses.push((await refund(agent, amount)).status);
  expect([statuses, world.sent()]).toEqual([[200, 428], [20_000]]);
  await page.open("/standing");
  expect(await textIn(page)).toContain("$200.00 of $250.00");
  await page.open("/budgets");
  expect(await textIn(page)).toMatch(
    new RegExp(`\\$10,000.00 per 1d for each agent.*${agent.id} \\$200.00 \\$9,800.00 2%`),
  );
});

test("a standing grant is listed as live only while a call could use it", async () => {
  const { page, agent, gateway, upstream } = world;
  const state = async (charge) => {
    await page.open("/standing");
    return textIn(page, `tr:has-text("${charge}") [data-label=State]`);
  };
  const big = await waitingRefund(agent, 200_000, { charge: "ch_two" });
  await giveGrant(page, big.id);
  expect(await state("ch_two")).toBe("Not in force Needs 1 × finance.");
  expect((await refund(agent, 200_001, { charge: "ch_two" })).status).toBe(428);
  await giveGrant(await world.pageOf(["finance"]), big.id);
  expect(await state("ch_two")).toBe("Live");

  await giveGrant(page, (await waitingRefund(agent, 6000, { charge: "ch_spent" })).id, "70");
  await refund(agent, 7000, { charge: "ch_spent" });
  expect(await state("ch_spent")).toBe("Ended It is used up.");

  const session = await agent.must("POST", "/sessions", {});
  await giveGrant(page, (await waitingRefund(callerOf(gateway, session), 6000, { charge: "ch_session" })).id);
  expect(await state("ch_session")).toBe("Live");
  await agent.must("DELETE", `/sessions/${session.id}`);
  expect(await state("ch_session")).toBe("");

  await gateway.setPolicy(moneyPolicy(upstream.url).replace("standing: { calls: 10, for: 8h }", ""));
  expect(await state("ch_two")).toBe("Ended The policy no longer permits it.");
  await gateway.setPolicy(moneyPolicy(upstream.url));
  expect(world.sent()).toEqual([7000]);
});

test("both mutations of one GraphQL request are listed, and either finds it", async () => {
  const { page, agent } = world;
  const query = 'mutation { a: refund(order: "ord_a", cents: 100) b: refund(order: "ord_b", cents: 5001) }';
  const { json } = await settled(agent, agent.send("/proxy/shop/graphql", { json: { query } }));
  const both = "shop.mutation.refund on ord_a for $1.00 shop.mutation.refund on ord_b for $50.01";
  const [{ id }] = (await agent.must("GET", "/actions")).items;
  expect(await row(id), JSON.stringify(json)).toContain(`${both} ${agent.id} Total $51.01`);
  await page.open(`/actions/${id}`);
  expect(await textIn(page)).toContain(`${both} Total $51.01`);
  await indexed(world.gateway);
  for (const target of ["ord_a", "ord_b"]) {
    await page.open(`/activity?operation=shop.*&target=${target}`);
    expect(await page.locator("tbody tr").count()).toBe(1);
    expect(await textIn(page, "tbody")).toContain(both);
  }
});

test("the approver sees the facts that mattered and the session's context, marked as checked", async () => {
  const { page, agent, gateway } = world;
  world.upstream.respond = answerJson(CHARGE);
  const session = await agent.must("POST", "/sessions", { context: { customer: "cus_7" } });
  const { json } = await callerOf(gateway, session).send("/proxy/pay/v1/credits", {
    json: { charge: "ch_1" },
  });
  await page.open(`/actions/${json.error.action_id}`);
  const checked = await textIn(page, ".checked");
  for (const words of [
    "Checked by the gateway",
    "Read from pay.charge just now",
    "facts.charge.customer cus_7",
    session.id,
    "session.customer cus_7",
  ])
    expect(checked).toContain(words);
  expect(await textIn(page)).toContain("Amount €120.50");
  expect(await textIn(page)).not.toContain(CHARGE.card);
});

test("an agent's memory is for responders to read and for admins to clear", async () => {
  const { page, agent, lead } = world;
  world.upstream.respond = answerJson(CHARGE);
  await settled(agent, agent.send("/proxy/pay/v1/charges/ch_1"));
  const path = `/principals/${agent.id}`;
  const approver = await signIn(world.gateway, world.finance);
  expect((await approver.get(path)).text).not.toContain(CHARGE.email);
  expect((await approver.post(`${path}/memory/clear`)).status).toBe(403);
  await page.open(path);
  expect(await textIn(page)).toContain(`memory.emails ${CHARGE.email}`);
  page.once("dialog", (dialog) => dialog.accept());
  await go(page, "Clear the memory");
  expect(await lead.must("GET", `${path}/memory`)).toEqual({ memory: {} });
});

test("an action moves to the inbox of the role that the policy now names, and a typed comment stays", async () => {
  const { page, agent, gateway, upstream } = world;
  const { id } = await waitingRefund(agent, 9000);
  const treasurer = await world.pageOf(["treasury"]);
  await page.open(`/actions/${id}`);
  await page.getByLabel("Comment").fill("Half typed");
  await gateway.setPolicy(moneyPolicy(upstream.url, { role: "treasury" }));
  await comesToSay(page, "Needs 1 × treasury");
  expect(await page.locator("#decide button").allInnerTexts()).toEqual(["Deny"]);
  await page.keyboard.type(" on");
  expect(await page.getByLabel("Comment").inputValue()).toBe("Half typed on");
  expect(await row(id, "")).toBe("");

  await treasurer.locator(`#open-${id}`).click();
  await go(treasurer, "Approve");
  await refund(agent, 9000);
  expect(world.sent()).toEqual([9000]);

  await treasurer.open(`/actions/${(await waitingRefund(agent, 9001)).id}`);
  const block = "  - { id: closed, operations: [pay.refund], decision: BLOCK }\nbudgets:";
  await gateway.setPolicy(moneyPolicy(upstream.url, { role: "treasury" }).replace("budgets:", block));
  await comesToSay(treasurer, "The policy has changed, and now blocks it.");
  expect(await treasurer.locator("#decide button").allInnerTexts()).toEqual(["Deny"]);
  await gateway.setPolicy(moneyPolicy(upstream.url));
});

test("Approve is not offered while the review is Blocked, and an open page keeps its review and runs current", async () => {
  const { page, agent, gateway, upstream } = world;
  const { json } = await agent.send("/proxy/pay/v1/payouts", { json: { amount: 1 } });
  await page.open(`/actions/${json.error.action_id}`);
  expect(await textIn(page, "#decide")).toContain("cannot be approved while its review is BLOCKED");
  expect(await page.locator("#decide button").allInnerTexts()).toEqual(["Deny"]);

  const { id } = await waitingRefund(agent, 9000, { charge: "ch_open" });
  await page.open(`/actions/${id}`);
  expect(await textIn(page, "#panels")).toContain("Eligible for human decision");
  await refund(agent, 125, { charge: "ch_open" });
  await comesToSay(page, "Succeeded $1.25", "#panels");
  await gateway.setPolicy(`${moneyPolicy(upstream.url)}# Revised.\n`);
  await comesToSay(page, "The policy has changed since", "#panels");
});

test("an action over a budget in dollars passes its review, and says who is still needed, also in the history", async () => {
  const { page, agent, gateway, upstream, finance } = world;
  await gateway.setPolicy(
    moneyPolicy(upstream.url).replace("per: 24h }", "per: 24h, on_exceed: REQUIRE_APPROVAL }"),
  );
  const { id } = await waitingRefund(agent, 2_000_000);
  await finance.approve(id);
  await page.open(`/actions/${id}`);
  expect(await textIn(page)).toContain('It goes over the budget "daily" ($10,000.00');
  expect(await textIn(page, "#panels")).toContain("Review Eligible for human decision");
  expect(await textIn(page, "#progress")).toContain("Still needs 1 × finance");
  expect(await row(id)).toMatch(/Still needs 1 × finance .* Waiting/);
});
