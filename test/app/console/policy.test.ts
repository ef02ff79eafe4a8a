import { afterAll, beforeAll, expect, test } from "vitest";
import { settled } from "../../features/activity/support.ts";
import { accessibilityProblems, DESKTOP, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { startGateway } from "../../support/gateway.ts";
import { signIn } from "../../support/passkey.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { PAY_SECRET } from "../../support/payments-policy.ts";
import { startUpstream } from "../../support/upstream.ts";
import { go, moneyPolicy, textIn } from "./world.ts";

const world = usePayments();
beforeAll(async () => {
  world.browser = await launchBrowser();
});
afterAll(() => world.browser?.close());

test("the policy is for admins and auditors, and a waiting one for admins", async () => {
  const { gateway, finance } = world;
  const [auditor, approver] = [
    await signIn(gateway, await gateway.person(["auditor"])),
    await signIn(gateway, finance),
  ];
  expect((await auditor.get("/policy/versions/1")).text).toContain("large-refunds");
  expect((await auditor.get("/policy/changes/chg_c_1")).status).toBe(403);
  expect((await approver.get("/policy")).status).toBe(403);
});

test("with one admin, a draft and an earlier version are replayed against past calls, and neither is applied", async ({
  onTestFinished,
}) => {
  const upstream = await startUpstream();
  const gateway = await startGateway({
    vars: { UPSTREAM_PAY: PAY_SECRET },
    policy: moneyPolicy(upstream.url).replace("amount > 5000", "amount > 100"),
  });
  onTestFinished(() => gateway.stop().then(upstream.close));
  const active = moneyPolicy(upstream.url);
  await gateway.setPolicy(active);
  const agent = await gateway.agent();
  for (const amount of [5, 40, 400]) await settled(agent, refund(agent, amount));
  const page = await signedInPage(world.browser, gateway, gateway.admin);
  await page.open("/policy/versions/1");
  await go(page, "Replay it against past calls", "link");
  expect(await textIn(page)).toMatch(/1 call would change.*\$4\.00/);

  await page.open("/policy");
  await go(page, "Try a draft", "link");
  const draft = page.getByLabel("Draft");
  expect(await draft.inputValue()).toBe(active);
  const broken = `${active}rulez: </textarea>&amp;\n`;
  await draft.fill(broken);
  await go(page, "Replay the draft");
  expect([await draft.inputValue(), await textIn(page, ".field-error")]).toEqual([
    broken,
    expect.stringContaining("rulez"),
  ]);
  await draft.fill(active.replace("amount > 5000", "amount > 10"));
  await go(page, "Replay the draft");
  expect(await textIn(page)).toContain("2 calls would change");
  expect([(await refund(agent, 40)).status, upstream.received.length]).toEqual([200, 4]);
});

test("a second admin sees the versions, a waiting change's alerts, diff and replay, and agrees", async () => {
  const { gateway, agent, upstream, browser } = world;
  const page = await signedInPage(browser, gateway, await gateway.person(["admin"]));
  const isSound = async () => {
    for (const size of [PHONE, DESKTOP]) {
      await page.setViewportSize(size);
      expect(await accessibilityProblems(page)).toEqual([]);
    }
  };
  for (const amount of [5, 40, 400]) await refund(agent, amount, { charge: "<b>ch_1</b>" });
  const active = paymentsPolicy(upstream.url, { more: "admin_quorum: 2" }).replace(
    "upstreams:\n",
    `$&  crm: { url: "${upstream.url}/crm", mode: observe }\n`,
  );
  await gateway.setPolicy(active);
  const candidate = active.replace("amount > 5000", "amount > 10 # <script>").replace("/crm", "/elsewhere");
  await expect(gateway.setPolicy(candidate)).rejects.toThrow("approval_pending");

  await page.open("/policy");
  const text = () => page.locator("main").innerText();
  expect(await text()).toMatch(/crm is in observe mode.*Version 2\s+Active.*Version 1/s);
  await isSound();
  await page.getByRole("link", { name: "See its diff and replay" }).click();
  await page.getByRole("heading", { name: "2 calls would change" }).waitFor();
  expect(await text()).toMatch(
    /Check these first.*upstreams.crm.url.*\/elsewhere.*by large-refunds.*<b>ch_1<\/b>/s,
  );
  expect(await page.locator(".diff .added").allTextContents()).toContain("+    when: amount > 10 # <script>");
  await isSound();
  expect(upstream.received).toHaveLength(3);

  await page.getByRole("button", { name: "Agree" }).click();
  await page.getByText("The change is made.").waitFor();
  expect((await refund(agent, 40)).status).toBe(428);
  await page.open("/policy/versions/3");
  expect(await page.locator(".diff .removed").allTextContents()).toContain("-    when: amount > 5000");
  await isSound();
  expect(page.problems).toEqual([]);
}, 120_000);
