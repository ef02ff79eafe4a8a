import { expect, test } from "vitest";
import { indexed, settled } from "../../features/activity/support.ts";
import { newPage, PHONE } from "../../support/browser.ts";
import { callerOf } from "../../support/caller.ts";
import { refund } from "../../support/payments-policy.ts";
import { waitingRefund } from "./fixtures.ts";
import { buttonNamed, comesToSay, go, textIn, useConsole } from "./world.ts";

const world = useConsole(["finance", "admin"]);

const activeKills = async () =>
  (await world.lead.must("GET", "/kills")).items.filter(({ released_at }) => !released_at);
const kill = (scope, more) => world.lead.must("POST", "/kills", { scope, reason: "Drill", ...more });
const release = ({ id }) => world.lead.must("POST", `/kills/${id}/release`, { reason: "Over" });
const keysOf = async ({ id }) =>
  (await world.lead.must("GET", "/principals?limit=1000")).items.find((one) => one.id === id).keys;

async function centreOf(control) {
  const { x, y, width, height } = await control.boundingBox();
  return [x + width / 2, y + height / 2];
}

test("a refresh keeps the focus on one kill's Release, and what was typed for it", async () => {
  const { page } = world;
  const [first, mine, last] = [
    await kill("operation:pay.payout"),
    await kill("operation:pay.credit"),
    await kill("upstream:shop"),
  ];
  await page.open("/kill");
  await page.locator(`#${mine.id}`).getByLabel("Why is it safe").fill("Mine");
  await page.keyboard.press("Tab");
  await release(first);
  await page.locator(`#${first.id}`).waitFor({ state: "detached" });
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  expect((await activeKills()).map(({ id }) => id)).toEqual([last.id]);
  await release(last);
});

test("a refresh never moves the control under the pointer, and one that has gone does nothing", async () => {
  const { page, agent } = world;
  const [first, aimed, last] = [
    await kill("operation:pay.payout"),
    await kill("operation:pay.credit"),
    await kill("upstream:shop"),
  ];
  await page.open("/kill");
  await page.locator(`#${last.id}`).getByLabel("Why is it safe").fill("Ready");
  const button = buttonNamed(page.locator(`#${aimed.id}`), "Release");
  await button.hover();
  const place = await centreOf(button);
  const expectInPlace = async (control, [, y]) =>
    expect(Math.abs((await centreOf(control))[1] - y)).toBeLessThanOrEqual(1);
  await release(first);
  await page.locator(`#${first.id}`).waitFor({ state: "detached" });
  await expectInPlace(button, place);
  await release(aimed);
  await page.locator(`#${aimed.id}.gone`).waitFor();
  await expectInPlace(button, place);
  await page.mouse.click(...place);
  expect((await activeKills()).map(({ id }) => id)).toEqual([last.id]);
  await release(last);

  const { id } = await waitingRefund(agent, 6000);
  await page.open("");
  const pick = page.locator(`#pick-${id}`);
  await pick.hover();
  const picked = await centreOf(pick);
  await page.locator(`#pick-${(await waitingRefund(agent, 7000)).id}`).waitFor();
  await expectInPlace(pick, picked);

  await page.open(`/actions/${id}`);
  await buttonNamed(page, "Deny").hover();
  const denying = await centreOf(buttonNamed(page, "Deny"));
  const stop = await kill(`agent:${agent.id}`);
  await comesToSay(page, "A kill covers this action.");
  await expectInPlace(buttonNamed(page, "Deny"), denying);
  expect((await centreOf(buttonNamed(page, "Deny")))[0]).toBe(denying[0]);
  await release(stop);
});

test("a second tap on the stop for one agent, however late, makes no other kill", async () => {
  const { agent } = world;
  const phone = await world.pageOf(["security"], { viewport: PHONE, hasTouch: true });
  await phone.open(`/principals/${agent.id}`);
  await go(phone, "Stop this agent", "link");
  await phone.getByLabel("Reason").fill("It loops");
  for (const _ of ["tap", "tap again"])
    await Promise.all([phone.waitForEvent("load"), buttonNamed(phone, "Stop these calls now").tap()]);
  const kills = await activeKills();
  expect(kills).toMatchObject([{ scope: `agent:${agent.id}`, reason: "It loops" }]);
  expect([(await refund(agent, 1)).refusal, (await refund(await world.gateway.agent(), 2)).status]).toEqual([
    "killed",
    200,
  ]);
  await release(kills[0]);
});

test("a double tap on a form issues one key, and does not leave the page that shows it", async () => {
  const { page, agent, gateway } = world;
  await page.open(`/principals/${agent.id}`);
  await page.getByText("Issue another key").click();
  const loaded = page.waitForEvent("load");
  // In a later task, as a second tap is: the browser has sent the first post by then.
  await buttonNamed(page, "Issue the key").evaluate((button) => {
    button.click();
    setTimeout(() => button.click());
  });
  await loaded;
  await page.mouse.move(...(await centreOf(page.getByRole("link", { name: "Done" }))));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  expect(await keysOf(agent)).toHaveLength(2);
  const key = await page.locator("#secret").innerText();
  expect((await refund(callerOf(gateway, { key }), 1)).status).toBe(200);
  await page.reload();
  expect(await keysOf(agent)).toHaveLength(2);
});

test("keys differ by label, age and last call, and the confirmation names the one that goes", async () => {
  const { page, agent, gateway } = world;
  await page.open(`/principals/${agent.id}`);
  await page.getByText("Issue another key").click();
  await page.getByLabel("Label").fill("Old server");
  await go(page, "Issue the key");
  const idle = callerOf(gateway, { key: await page.locator("#secret").innerText() });
  await settled(agent, refund(agent, 1));
  await indexed(gateway);
  await go(page, "Done", "link");
  expect(await page.locator('[data-label="Last call"]').allInnerTexts()).toEqual([
    "just now",
    "none recorded",
  ]);

  const asked = page.waitForEvent("dialog").then((dialog) => dialog.accept().then(() => dialog.message()));
  await go(page, "Revoke", "button", page.locator("tr", { hasText: "Old server" }));
  expect(await asked).toMatch(
    new RegExp(`"Old server" \\(key_\\w+\\) of ${agent.id}. Issued just now; last call: none recorded`),
  );
  expect([(await refund(idle, 2)).status, (await refund(agent, 3)).status]).toEqual([401, 200]);
});

test("a batch flags duplicates, totals each currency, and gives a result for each action", async () => {
  const { page, agent, gateway } = world;
  const other = await gateway.agent();
  const actions = [
    await waitingRefund(agent, 9000, { charge: "ch_twice" }),
    await waitingRefund(other, 0, { json: { amount: 9000, charge: "ch_twice", note: "again" } }),
    await waitingRefund(agent, 0, { json: { charge: "ch_yen", amount: 200_000, currency: "jpy" } }),
  ];
  await page.open(`/batch?${actions.map(({ id }) => `id=${id}`).join("&")}`);
  expect(await page.getByText("Duplicate", { exact: true }).count()).toBe(2);
  expect(await textIn(page, ".aside")).toContain("Total $180.00 + ¥200,000 2 of these are duplicates");
  await other.must("POST", `/actions/${actions[1].id}/cancel`);
  await go(page, "Approve all 3");
  expect(await page.locator("[data-label=Result]").allInnerTexts()).toEqual([
    "Approved",
    expect.stringMatching(/Not approved\s+The action is cancelled/),
    expect.stringMatching(/Waiting\s+Still needs 1 × finance/),
  ]);
});

test.each([[true], [false]])(
  "a refused form comes back as typed, with each cause beside its field (scripts: %s)",
  async (javaScriptEnabled) => {
    const { gateway, lead, browser } = world;
    const storageState = await world.page.context().storageState();
    const page = await newPage(browser, gateway, { javaScriptEnabled, storageState });
    const id = `bot-${javaScriptEnabled}`;
    const field = (name) => page.locator(`[name=${name}]`);
    const causeOf = (name) => textIn(page, `[name=${name}] + .field-error`);
    const hostile = `"><b>&amp; $& ${id}`;
    await page.open("/register/agent");
    await field("id").fill(hostile);
    await field("roles").fill("suport");
    await field("owner").fill(`${lead.id}x`);
    await field("upstream").selectOption("shop");
    await go(page, "Register");
    expect([await field("id").inputValue(), await causeOf("id")]).toEqual([
      hostile,
      expect.stringContaining("Must be letters"),
    ]);

    await field("id").fill(id);
    await go(page, "Register");
    expect([await causeOf("id"), await causeOf("roles"), await causeOf("owner")]).toEqual([
      "",
      expect.stringMatching(/"suport".*"support"/),
      expect.stringContaining("There is no active person"),
    ]);
    await field("roles").fill("support");
    await field("owner").fill(lead.id);
    await go(page, "Register");
    expect(await keysOf({ id })).toMatchObject([{ upstream: "shop" }]);
  },
);

test("an agent under a kill of writes is shown so, also when the kill is of everything", async () => {
  const { page, agent } = world;
  for (const scope of [`agent:${agent.id}`, "all"]) {
    const engaged = await kill(scope, { mode: "writes" });
    await page.open(`/agents?find=${agent.id}`);
    expect(await textIn(page, "tr:first-child [data-label=Status]")).toBe("Writes stopped");
    await release(engaged);
  }
});

test("an edit with a slip comes back as typed, and one made on an outdated page changes nothing", async () => {
  const { page, agent, lead } = world;
  const rolesNow = async () =>
    (await lead.must("GET", "/principals?limit=1000")).items.find(({ id }) => id === agent.id).roles;
  await page.open(`/principals/${agent.id}`);
  await go(page, "Edit", "link");
  await page.locator("[name=roles]").fill("suport");
  await go(page, "Save");
  expect([await page.locator("[name=roles]").inputValue(), await textIn(page, ".field-error")]).toEqual([
    "suport",
    expect.stringMatching(/"suport".*"support"/),
  ]);

  await lead.must("PATCH", `/principals/${agent.id}`, { roles: [] });
  await page.locator("[name=roles]").fill("support");
  await go(page, "Save");
  expect([await textIn(page), await rolesNow()]).toEqual([
    expect.stringMatching(/has been changed since.*Roles: none\. Owner: none/),
    [],
  ]);
  await page.locator("[name=roles]").fill("support");
  await go(page, "Save");
  expect([await textIn(page, "#notice"), await rolesNow()]).toEqual([`${agent.id} is saved.`, ["support"]]);
});
