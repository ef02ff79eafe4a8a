import { afterAll, beforeAll, expect, test } from "vitest";
import { accessibilityProblems, DESKTOP, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { signIn } from "../../support/passkey.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { d1, indexed, settled } from "./support.ts";

const HOSTILE = `<img src=x onerror="throw 1"><script>throw 2</script>\u202e${"W".repeat(60)}`;
const world = usePayments();
let browser = null;
let page = null;
let responder = null;

beforeAll(async () => {
  browser = await launchBrowser();
  responder = await world.gateway.person(["security"]);
  page = await signedInPage(browser, world.gateway, responder);
});
afterAll(() => browser?.close());

const call = (amount, options) => settled(world.agent, refund(world.agent, amount, options));
const listed = () =>
  page.locator("tbody a").evaluateAll((links) => links.map(({ href }) => href.split("/").at(-1)));
const follow = (role, name) =>
  Promise.all([page.waitForEvent("load"), page.getByRole(role, { name }).first().click()]);

async function lostCall(options) {
  world.upstream.respond = (_received, response) => response.destroy();
  const { receiptId } = await call(100, options);
  await indexed(world.gateway);
  return receiptId;
}

test("the chart counts allowed, waiting and blocked calls, and no administrative change", async () => {
  for (const amount of [1, 2, 3, 7000, 8000]) await call(amount);
  await world.agent.send("/proxy/pay/v1/accounts/a1", { method: "DELETE" });
  await indexed(world.gateway);
  await page.open("/activity");
  expect(await page.locator(".chart-totals dd").allTextContents()).toEqual(["3", "2", "1"]);
  await follow("link", "30 days");
  expect(await page.locator(".chart g").count()).toBe(30);
  expect(await page.locator(".chart-totals dd").allTextContents()).toEqual(["3", "2", "1"]);
  const height = (kind) =>
    page
      .locator(`.chart rect.${kind}`)
      .evaluateAll((bars) => bars.reduce((sum, bar) => sum + bar.getBBox().height, 0));
  expect((await height("allowed")) / (await height("blocked"))).toBeCloseTo(3, 1);
});

test("a person searches with the form, pages on under the same filters, and opens a receipt", async () => {
  const ids = (await Promise.all(Array.from({ length: 52 }, () => call(5, { charge: "ch_many" })))).map(
    ({ receiptId }) => receiptId,
  );
  await call(9000, { charge: "ch_many" });
  await indexed(world.gateway);
  await page.open("/activity");
  await page.getByLabel("Target").fill("ch_many");
  await page.getByLabel("Outcome").selectOption("Succeeded");
  await page.getByLabel("From (UTC)").fill(new Date(Date.now() - 600_000).toISOString().slice(0, 16));
  await follow("button", "Search");
  const first = await listed();
  await follow("link", "Next page");
  expect([first.length, [...first, ...(await listed())].sort()]).toEqual([50, ids.sort()]);

  const [id] = await listed();
  await follow("link", "pay.refund");
  const text = await page.locator("main").innerText();
  for (const shown of [id, (await world.agent.receipt(id)).receipt_hash, "Refund on ch_many", '"amount": 5'])
    expect(text).toContain(shown);
});

test("a person records a finding, and the call leaves the unknown outcomes", async () => {
  const id = await lostCall();
  const reader = await signIn(world.gateway, world.finance);
  expect((await reader.get(`/receipts/${id}`)).text).not.toContain("Record finding");
  expect((await reader.post(`/receipts/${id}/finding`, { found: "executed", comment: "x" })).status).toBe(
    403,
  );

  await page.open("/activity");
  await follow("link", "Unknown outcomes 1");
  await follow("link", "pay.refund");
  await page.getByLabel("The call did not run").check();
  await page.getByLabel("How you checked").fill("No refund on the charge");
  await follow("button", "Record finding");
  expect(await page.locator("main").innerText()).toContain("No refund on the charge");
  expect((await world.gateway.ledger()).receipts.filter(({ supersedes }) => supersedes === id)).toMatchObject(
    [{ requester: responder.id, details: { found: "not_executed" } }],
  );
  await indexed(world.gateway);
  await page.open("/activity/unknown");
  expect(await listed()).toEqual([]);
});

test("hostile text stays text on every page, and axe finds nothing serious, light or dark", async () => {
  const options = { charge: HOSTILE, headers: { "countersign-reason": "<script>throw 3</script>" } };
  const [open, checked] = [await lostCall(options), await lostCall(options)];
  await responder.must("POST", `/receipts/${checked}/finding`, { found: "executed", comment: HOSTILE });
  const search = `/activity?${new URLSearchParams({ target: HOSTILE })}`;
  for (const path of [
    "/activity",
    search,
    "/activity/unknown",
    `/receipts/${open}`,
    `/receipts/${checked}`,
  ]) {
    await page.open(path);
    expect(await page.locator("main").innerText()).toContain("<script>throw 2</script><U+202E>");
    expect(await page.locator("main img, main script").count()).toBe(0);
    for (const [viewport, colorScheme] of [
      [PHONE, "dark"],
      [DESKTOP, "light"],
    ]) {
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      expect(await accessibilityProblems(page), path).toEqual([]);
    }
  }
  expect(page.problems).toEqual([]);
});

test("a call that observe mode let through says so, in the list and on its page", async () => {
  await world.gateway.setPolicy(
    paymentsPolicy(world.upstream.url).replace("sensitivity: 10", "mode: observe"),
  );
  const { receiptId } = await call(9000);
  await indexed(world.gateway);
  await page.open(`/activity?agent=${world.agent.id}`);
  expect(await page.locator("tbody").innerText()).toContain("Not enforced");
  await page.open(`/receipts/${receiptId}`);
  expect(await page.locator("main").innerText()).toContain("would have held this call for approval");
});

test("while D1 fails the search says so, and a receipt's page still opens", async () => {
  const { receiptId } = await call(1);
  await d1(world.gateway, "ALTER TABLE receipts RENAME TO out_of_order");
  expect((await page.open("/activity")).status()).toBe(503);
  expect(await page.locator("main").innerText()).toContain("search index (D1) did not answer");
  expect((await page.open(`/receipts/${receiptId}`)).status()).toBe(200);
});
