import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CLIENT_SECRET, startProvider } from "../../features/accounts/provider.ts";
import { indexed, settled } from "../../features/activity/support.ts";
import { connectHost, register } from "../../features/oauth/support.ts";
import {
  accessibilityProblems,
  DESKTOP,
  launchBrowser,
  newPage,
  PHONE,
  signedInPage,
} from "../../support/browser.ts";
import { callerOf } from "../../support/caller.ts";
import { countersign } from "../../support/cli.ts";
import { consoleClient, enrolmentLink } from "../../support/passkey.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { companyPolicy } from "./company-day.ts";
import { consentPath, consolePolicy, waitingRefund } from "./fixtures.ts";
import { answerJson, go } from "./world.ts";

const world = usePayments(consolePolicy, { vars: { UPSTREAM_TRACKER: CLIENT_SECRET } });
let browser = null;
let lead = null;
let page = null;

// Chromium may have to be installed first.
beforeAll(async () => {
  browser = await launchBrowser();
  lead = await world.gateway.person(["finance", "admin"]);
  page = await signedInPage(browser, world.gateway, lead);
}, 600_000);
afterAll(() => browser?.close());

const press = (on, name) => on.getByRole("button", { name, exact: true }).click();
const shows = (on, text) => on.getByText(text).first().waitFor();
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);

test("two people enrol, sign in and approve with passkeys; the call runs once; a kill stops the next until released", async () => {
  const { gateway, agent } = world;
  const phone = await signedInPage(browser, gateway, await gateway.person(["finance", "security"]), {
    viewport: PHONE,
    hasTouch: true,
  });
  const { id, approval_url } = await waitingRefund(agent, 184_000);

  await press(phone, "Sign out");
  await shows(phone, "Sign in with a passkey");
  await phone.goto(approval_url);
  await press(phone, "Sign in with a passkey");
  await phone.getByLabel("Comment").fill("Matches the invoice");
  await press(phone, "Approve with passkey");
  await shows(phone, "You have approved it. It waits for someone else.");
  expect((await refund(agent, 184_000)).status).toBe(428);

  await page.goto(approval_url);
  await shows(page, "Matches the invoice");
  await press(page, "Approve with passkey");
  await shows(page, "It runs when the agent sends it again.");
  const replies = await Promise.all([refund(agent, 184_000), refund(agent, 184_000)]);
  expect([amounts(), replies.map(({ status }) => status).sort()]).toEqual([[184_000], [200, 428]]);
  await shows(phone, "See the receipt");

  await phone.getByRole("link", { name: "Kill switch", exact: true }).tap();
  const stop = phone.getByRole("button", { name: "Stop these calls now" });
  expect((await stop.boundingBox()).y).toBeLessThan(PHONE.height - 200);
  await stop.tap();
  await shows(phone, "Kill switch on.");
  expect((await refund(agent, 100)).refusal).toBe("killed");
  await phone.getByLabel("Why is it safe to release?").fill("False alarm");
  await press(phone, "Release");
  await shows(phone, "The kill is released.");
  expect(await phone.getByText("Kill switch on.").count()).toBe(0);
  await refund(agent, 100);
  expect(amounts()).toEqual([184_000, 100]);
  expect([...page.problems, ...phone.problems]).toEqual([]);
  await phone.context().close();

  const { text, receipts } = await gateway.ledger();
  const ran = receipts.find(
    (receipt) => receipt.action_id === id && receipt.operation === "pay.refund" && receipt.executed_at,
  );
  expect(ran.approvals.map(({ passkey }) => passkey.statement.actions)).toEqual(
    Array(2).fill([{ id, action_hash: ran.action_hash }]),
  );
  writeFileSync(join(gateway.dir, "ledger.jsonl"), text);
  writeFileSync(join(gateway.dir, "keys.json"), JSON.stringify(await gateway.jwks()));
  const verified = await countersign(["verify", "ledger.jsonl", "--keys", "keys.json"], { cwd: gateway.dir });
  expect([verified.code, verified.stdout]).toEqual([0, expect.stringMatching(/[1-9]\d* passkey/)]);
});

test("a new action appears without a reload, and a batch is approved by keyboard with one passkey", async () => {
  const first = await waitingRefund(world.agent, 6000);
  await page.open("");
  await page.locator(`#pick-${first.id}`).focus();
  await page.keyboard.press("Space");
  const second = await waitingRefund(world.agent, 7000, { charge: "ch_vip" });
  await page.locator(`#pick-${second.id}`).waitFor();
  for (const key of ["Shift+Tab", "Shift+Tab", "Space", "Shift+Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByLabel("Comment").focus();
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await shows(page, "You approved 2 actions.");
  await refund(world.agent, 6000);
  await refund(world.agent, 7000, { charge: "ch_vip" });
  expect(amounts()).toEqual([6000, 7000]);
});

test("a half-typed comment outlives a refresh, and the kill preview follows the chosen scope", async () => {
  const { id } = await waitingRefund(world.agent, 6000);
  await page.open(`/actions/${id}`);
  await page.getByLabel("Comment").fill("Half typed");
  const kill = await lead.must("POST", "/kills", { scope: "operation:pay.upload", reason: "Drill" });
  await shows(page, "Stopped: calls to pay.upload");
  expect(await page.getByLabel("Comment").inputValue()).toBe("Half typed");
  await lead.must("POST", `/kills/${kill.id}/release`, { reason: "Over" });

  await page.open("/kill");
  await page.getByLabel("Scope").selectOption(`agent:${world.agent.id}`);
  await shows(page.locator("#preview"), `calls by ${world.agent.id}`);
  await shows(page.locator("#preview"), "1 waiting action would be held");
});

const IMAGE = "<img src=x onerror=alert(1)>";
const markup = `">${IMAGE}</textarea><script>alert(2)</script>${"W".repeat(70)}`;
const hostile = `${markup}\u202e\u200b.`;

async function expectSound(on, name, showsHostileText) {
  const text = await on.locator("main").innerText();
  expect(await on.locator("main img:not(.brand img), main script").count(), name).toBe(0);
  expect(text, name).not.toMatch(/[\u202e\u200b]/);
  if (showsHostileText) expect(text, name).toContain(IMAGE);
  for (const [viewport, colorScheme] of [
    [PHONE, "dark"],
    [DESKTOP, "light"],
  ]) {
    await on.setViewportSize(viewport);
    await on.emulateMedia({ colorScheme });
    expect(await accessibilityProblems(on), `${name} ${colorScheme}`).toEqual([]);
  }
}

test("what agents, hosts and upstreams say stays text in the overview, facts, memory, connections and accounts", async () => {
  const { gateway, upstream } = world;
  const provider = await startProvider();
  onTestFinished(() => gateway.setPolicy(consolePolicy(upstream.url)).finally(provider.close));
  await gateway.setPolicy(companyPolicy(upstream.url, provider.url));
  const person = await gateway.person(["admin", "support"]);
  const own = await signedInPage(browser, gateway, person);
  const cookie = (await own.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  person.ui = consoleClient(gateway, { cookie });
  const agent = await gateway.agent(["support"], { id: `bot-${"w".repeat(50)}`, owner: person.id });

  upstream.respond = answerJson({ customer: hostile, amount: 1, currency: "usd", email: hostile });
  await settled(agent, agent.send("/proxy/pay/v1/charges/ch_1"));
  const session = callerOf(
    gateway,
    await agent.must("POST", "/sessions", { context: { customer: hostile } }),
  );
  const credit = await session.send("/proxy/pay/v1/credits", { json: { charge: "ch_1" } });
  await waitingRefund(agent, 6000, { charge: hostile });
  upstream.respond = (_, response) => response.destroy();
  await settled(agent, refund(agent, 1, { charge: hostile }));
  await indexed(gateway);

  const { client_id } = (await register(gateway, { client_name: `${IMAGE}\u202e${"W".repeat(30)}` })).json;
  await connectHost(gateway, person, { client_id });
  const connect = `/accounts/connect?agent=${agent.id}&upstream=tracker`;
  provider.loginAs = "someone";
  upstream.respond = answerJson({ id: 1, login: hostile });
  await own.open(connect);
  await press(own, "Connect");
  await shows(own, "Connected:");

  for (const [path, showsHostileText = true] of [
    ["/overview"],
    ["/budgets", false],
    [`/actions/${credit.json.error.action_id}`],
    [`/principals/${agent.id}`],
    [`/principals/${person.id}`],
    ["/connections"],
    [await consentPath(gateway, person, client_id)],
    ["/accounts"],
    [connect],
    [`/principals/${agent.id}/edit`, false],
  ]) {
    await own.open(path);
    await expectSound(own, path, showsHostileText);
  }
  await own.locator("[name=owner]").fill(IMAGE);
  await go(own, "Save");
  expect(await own.locator("[name=owner][aria-invalid]").inputValue()).toBe(IMAGE);
  await expectSound(own, "a refused edit", false);
  expect(own.problems).toEqual([]);
}, 180_000);

test("hostile text stays text, and every page passes axe, on a dark phone and a light desktop", async () => {
  const { gateway, agent } = world;
  const call = (amount) => ({
    json: { charge: hostile, amount, [hostile]: [hostile] },
    headers: { "countersign-reason": markup },
  });
  await refund(agent, 0, call(1));
  const [granted, denied, waiting] = [
    await waitingRefund(agent, 0, call(6000)),
    await waitingRefund(agent, 0, call(7000)),
    await waitingRefund(agent, 0, call(8000)),
  ];
  await lead.deny(denied.id, hostile);
  await page.open(`/actions/${granted.id}`);
  await page.getByLabel("Comment").fill(hostile);
  await page.getByLabel("Also allow further calls").check();
  await press(page, "Approve");
  await shows(page, "You approved it, with a standing grant.");

  const stranger = await newPage(browser, gateway);
  const person = await gateway.person(["admin"]);
  await stranger.goto(await enrolmentLink(gateway, person));
  await stranger.getByLabel("Name this device").fill("<img src=x onerror=alert(1)>\u202e");
  await expectSound(stranger, "enrolment", false);
  await go(stranger, "Create a passkey");
  await go(stranger, "Sign out");
  await shows(stranger, "Sign in with a passkey");
  await expectSound(stranger, "sign-in", false);

  const kill = await lead.must("POST", "/kills", { scope: "operation:pay.upload", reason: hostile });
  await gateway.setPolicy(consolePolicy(world.upstream.url, "admin_quorum: 2"));
  await lead.api("POST", `/kills/${kill.id}/release`, { reason: hostile });

  const withHostileText = [
    "",
    `/actions/${waiting.id}`,
    `/actions/${denied.id}`,
    `/batch?id=${waiting.id}&id=${denied.id}`,
    "/standing",
    "/kill",
    "/changes",
    `/principals/${agent.id}`,
    `/principals/${person.id}`,
    `/principals/${encodeURIComponent(hostile)}`,
  ];
  for (const path of [
    ...withHostileText,
    `/agents?find=${encodeURIComponent(markup)}`,
    "/people",
    "/keys",
    "/register/agent",
  ]) {
    await page.open(path);
    await expectSound(page, path, withHostileText.includes(path));
  }
  await page.open(`/actions/${waiting.id}`);
  expect(await page.locator(".parameters").innerText()).toContain(`${markup}<U+202E><U+200B>`);
  expect([...page.problems, ...stranger.problems]).toEqual([]);
}, 180_000);
