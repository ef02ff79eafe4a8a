// A day at a small company, so that every page has something true to show.
import { expect } from "vitest";
import { connectAt } from "../../features/accounts/browsing.ts";
import { indexed, runAlarmJobs, settled } from "../../features/activity/support.ts";
import { connectHost, register } from "../../features/oauth/support.ts";
import {
  addVerifier,
  authenticity,
  claimedRefund,
  integrity,
  startWork,
} from "../../features/work/support.ts";
import { callerOf } from "../../support/caller.ts";
import { signIn } from "../../support/passkey.ts";
import { refund } from "../../support/payments-policy.ts";
import { consentPath, waitingRefund } from "./fixtures.ts";

const HOUR = 3_600_000;
const CALLS_BY_HOUR = [3, 2, 1, 1, 0, 1, 2, 4, 7, 9, 12, 10, 6, 8, 13, 15, 11, 9, 7, 8];

export const companyPolicy = (url, provider, more = "") => `
gateway: acme
upstreams:
  pay:
    url: ${url}
    credential: { type: bearer, secret: UPSTREAM_PAY }
    sensitivity: 10
    operations:
      charge:
        match: "GET /v1/charges/{id}"
        type: read
        target: path.id
        remember: { emails: "[reply.email]" }
      refund:
        match: POST /v1/refunds
        type: transfer_funds
        target: body.charge
        amount: body.amount
        currency: '"USD"'
        summary: '"Refund on " + body.charge'
      credit:
        match: POST /v1/credits
        type: transfer_funds
        target: body.charge
        facts: { charge: { call: pay.charge, path: { id: body.charge } } }
        amount: facts.charge.amount
        currency: facts.charge.currency
        summary: '"Store credit for " + body.charge'
      close: { match: "DELETE /v1/accounts/{id}", type: delete, target: path.id }
  shop: { protocol: mcp, url: "${url}/mcp", operations: { lookup: { type: read } } }
  tracker:
    url: ${url}/tracker
    credential:
      type: oauth_user
      authorize_url: ${provider}/auth
      token_url: ${provider}/token
      userinfo_url: ${url}/user
      client_id: gateway
      secret: UPSTREAM_TRACKER
      scope: openid issues
    operations: { list: { match: GET /issues, type: read } }
sessions: { roles: [support] }
sign_in: { agents: { for_roles: [support], reauthenticate: 7d } }
risk:
  amounts: { transfer_funds: [{ over: 100000, add: 25 }] }
rules:
  - { id: routine, operations: [pay.charge, pay.refund, "shop.*", "tracker.*"], decision: ALLOW }
  - id: large-refunds
    operations: [pay.refund]
    when: amount > 5000 && amount <= 100000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
    standing: { calls: 10, amount: 50000, for: 8h }
    message: Finance signs off refunds over $50.
  - id: very-large-refunds
    operations: [pay.refund]
    when: amount > 100000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance, count: 2 }
    message: Refunds over $1,000 take two people.
  - { id: credits, operations: [pay.credit], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: own-customer, operations: [pay.credit], when: facts.charge.customer != session.customer, decision: BLOCK }
  - { id: no-closing, operations: [pay.close], decision: BLOCK, message: Only people close accounts. }
budgets:
  - { id: daily-refunds, operations: [pay.refund], amount: 75000, per: 24h, on_exceed: REQUIRE_APPROVAL }
  - { id: look-ups, operations: [pay.charge], calls: 1000, per: 24h, shared: true }
tripwires: [{ id: probing, blocked: 3, within: 10m }]
${more}
`;

const chargeId = (serial) => `ch_3Q${(serial * 2_654_435_761 + 1e12).toString(36)}`;

export function answerAsPayments({ url, text }, response) {
  if (url === "/user") return response.end('{"id":1,"login":"ops-lead-acme"}');
  if (text.includes("ch_3Qlost")) return response.destroy();
  response.writeHead(text.includes("ch_3Qfail") ? 402 : 200, { "content-type": "application/json" });
  response.end(
    JSON.stringify({ customer: "cus_Ra71", amount: 12_050, currency: "eur", email: "ada@shop.example" }),
  );
}

async function routineCalls(gateway, agents) {
  let serial = 0;
  for (const calls of CALLS_BY_HOUR) {
    for (const end = serial + calls; serial < end; serial++) {
      const agent = agents[[0, 0, 1, 0, 2][serial % 5]];
      const charge = chargeId(serial);
      const send = () => {
        if (serial % 17 === 16) return agent.send("/proxy/pay/v1/accounts/acct_81", { method: "DELETE" });
        if (serial % 3 === 0) return refund(agent, 500 + ((serial * 731) % 2400), { charge });
        return agent.send(`/proxy/pay/v1/charges/${charge}`);
      };
      await settled(agent, send());
    }
    await gateway.advanceClock(HOUR);
  }
}

/** Gives `opsLead`, who has every role, and the path of each page by a name. */
export async function liveADay({ gateway, provider }) {
  const person = (id, roles) => gateway.person(roles, { id, email: `${id}@acme.example` });
  const opsLead = await person("ops-lead", ["admin", "finance", "security", "support"]);
  const [financeLead, supportLead] = [
    await person("finance-lead", ["finance", "admin"]),
    await person("support-lead", ["support"]),
  ];
  const agent = (id, owner = supportLead) => gateway.agent(["support"], { id, owner: owner.id });
  const [support, billing, triage] = [
    await agent("support-bot"),
    await agent("billing-bot"),
    await agent("triage-bot", opsLead),
  ];
  await routineCalls(gateway, [support, billing, triage]);

  const asked = (by, amount, charge, reason, headers) =>
    waitingRefund(by, amount, { charge, headers: { "countersign-reason": reason, ...headers } });
  const paid = async (amount, charge) => {
    const action = await asked(support, amount, charge, "The parcel never arrived.");
    await financeLead.approve(action.id, "The carrier confirms it.");
    return { ...action, ...(await settled(support, refund(support, amount, { charge }))) };
  };
  const [done, failed, lost] = [
    await paid(7400, chargeId(201)),
    await paid(5900, "ch_3Qfail4k2x"),
    await paid(6200, "ch_3Qlost9d1m"),
  ];
  await financeLead.deny(
    (await asked(billing, 32_000, chargeId(202), "Goodwill.")).id,
    "Outside the 30 days.",
  );
  const slow = await asked(billing, 9000, chargeId(203), "Charged twice for order 58213.");
  await gateway.advanceClock(1.5 * HOUR);
  const twice = await asked(support, 9000, chargeId(203), "The customer reports a double charge.");
  const large = await asked(
    support,
    184_000,
    chargeId(204),
    "The annual plan was cancelled on day 3. Ticket 4471.",
  );
  await financeLead.approve(large.id, "Matches the invoice.");
  const granted = await asked(billing, 6500, chargeId(205), "Outage credit.", {
    "countersign-run": "on-approval",
  });
  const session = callerOf(
    gateway,
    await support.must("POST", "/sessions", { context: { customer: "cus_Ra71" } }),
  );
  const credit = (await session.send("/proxy/pay/v1/credits", { json: { charge: chargeId(206) } })).json
    .error;

  const work = await startWork(billing);
  const report = await work.submit([
    await claimedRefund(billing, chargeId(207), { amount: 1250, headers: work.tag }),
  ]);
  await (await addVerifier(gateway)).give(work.id, integrity(report));
  await (await addVerifier(gateway)).give(work.id, authenticity(report, { receipts_checked: 1 }));

  opsLead.ui = await signIn(gateway, opsLead);
  await opsLead.ui.post("/rulings", {
    ruled: `${granted.id} ${granted.action_hash}`,
    decision: "approve",
    standing: "on",
    calls: 10,
    amount: "250",
    for: "8h",
  });
  const { client_id } = (await register(gateway, { client_name: "Visual Studio Code" })).json;
  await connectHost(gateway, opsLead, { client_id });
  const consent = await consentPath(gateway, opsLead, client_id);
  provider.loginAs = "ops-lead-acme";
  await connectAt(opsLead.ui, "/gate/console/accounts/connect?agent=triage-bot&upstream=tracker");

  await indexed(gateway);
  const paths = {
    overview: "/overview",
    inbox: "/?view=mine",
    history: "/?view=history",
    approval: `/actions/${large.id}`,
    standable: `/actions/${slow.id}`,
    facts: `/actions/${credit.action_id}`,
    failed: `/actions/${failed.id}`,
    batch: `/batch?id=${slow.id}&id=${twice.id}`,
    standing: "/standing",
    budgets: "/budgets",
    activity: "/activity",
    unknown: "/activity/unknown",
    receipt: `/receipts/${done.receiptId}`,
    "receipt-unknown": `/receipts/${lost.receiptId}`,
    works: "/work",
    work: `/work/${work.id}`,
    agents: "/agents",
    agent: "/principals/support-bot",
    edit: "/principals/support-bot/edit",
    register: "/register/agent",
    people: "/people",
    person: "/principals/ops-lead",
    keys: "/keys",
    connections: "/connections",
    "host-consent": consent,
    accounts: "/accounts",
    "account-consent": "/accounts/connect?agent=triage-bot&upstream=tracker",
  };
  return { opsLead, paths };
}

/** A tripwire stops an agent, and a stricter policy waits for a second admin. Gives the pages that show it. */
export async function endInTrouble({ gateway, upstream, provider, opsLead }) {
  const agent = await gateway.agent(["support"], { id: "research-bot" });
  const close = (id) => settled(agent, agent.send(`/proxy/pay/v1/accounts/acct_${id}`, { method: "DELETE" }));
  const blocked = [await close(1), await close(2), await close(3)];
  await runAlarmJobs(gateway);
  const [kill] = (await opsLead.must("GET", "/kills")).items;
  const strict = companyPolicy(upstream.url, provider.url, "admin_quorum: 2");
  await gateway.setPolicy(strict);
  await expect(gateway.setPolicy(strict.replace("amount > 5000", "amount > 2500"))).rejects.toThrow(
    "approval_pending",
  );
  const [change] = (await opsLead.must("GET", "/changes")).items;
  await indexed(gateway);
  return {
    "receipt-blocked": `/receipts/${blocked[2].receiptId}`,
    kills: "/kill",
    kill: `/kill/${kill.id}`,
    changes: "/changes",
    policy: "/policy",
    "policy-version": "/policy/versions/2",
    "policy-change": `/policy/changes/${change.id}`,
    "policy-draft": "/policy/draft",
  };
}
