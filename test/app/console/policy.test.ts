import { afterAll, beforeAll, expect, test } from "vitest";
import { accessibilityProblems, DESKTOP, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { signIn } from "../../support/passkey.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";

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
