import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { waitingRefund } from "../../app/console/fixtures.ts";
import { go, moneyPolicy, textIn, useConsole } from "../../app/console/world.ts";
import { countersign } from "../../support/cli.ts";
import { refund } from "../../support/payments-policy.ts";
import { d1, indexed, settled, shardOfReceipt } from "./support.ts";

const world = useConsole(["security"], (url) =>
  moneyPolicy(url, { more: "tripwires: [{ id: probing, blocked: 3, within: 10m }]" }),
);

const call = (amount, options, agent = world.agent) => settled(agent, refund(agent, amount, options));
const blocked = (agent = world.agent) => settled(agent, agent.send("/proxy/pay/v1/nowhere"));
const rows = () => world.page.locator("tbody tr").count();

async function lost(amount) {
  world.upstream.respond = (_, response) => response.destroy();
  const { receiptId } = await call(amount);
  world.upstream.reset();
  return receiptId;
}

test("security starts on an overview whose figures lead to their calls", async () => {
  const { page, agent, gateway, finance } = world;
  const quiet = await gateway.agent();
  await lost(300);
  await blocked();
  await call(1, {}, quiet);
  const big = await waitingRefund(agent, 900_000, { charge: "ch_big" });
  for (const person of [finance, await gateway.person(["finance"])]) await person.approve(big.id);
  await call(900_000, { charge: "ch_big" });
  await call(7000, { charge: "ch_slow" });
  await gateway.advanceClock(2 * 3_600_000);
  await indexed(gateway);

  await page.open("");
  expect(await page.locator(".chart-totals dd").allInnerTexts()).toEqual(["3", "2", "1"]);
  expect(await textIn(page, "#waiting")).toMatch(
    /Under 1 hour 0 1 to 8 hours 1 .*Refund on ch_slow \$70.00 2 hours/,
  );
  expect(await textIn(page, "#budgets tbody")).toBe(`daily ${agent.id} $997.00 90%`);
  expect(await textIn(page, "#unknown tbody")).toContain("Refund on ch_1 $3.00");
  expect(await textIn(page, "#agents tbody")).toBe(`${agent.id} 5 1 ${quiet.id} 1 0`);

  for (const [link, count] of [
    [".chart-totals .blocked a", 1],
    ["#agents .share >> nth=1", 1],
    ["#agents .share >> nth=0", 5],
  ]) {
    await page.open("/overview");
    await Promise.all([page.waitForEvent("load"), page.locator(link).click()]);
    expect(await rows(), link).toBe(count);
  }
  await page.open("/overview");
  await Promise.all([page.waitForEvent("load"), page.locator(".chart g a").last().click()]);
  expect(await textIn(page, "tbody")).toContain("Refund on ch_slow");
  await go(page, "Inbox", "link");
  expect(await textIn(page, "h1")).toBe("Inbox");
});

test("a receipt marks the rule that decided, and checks and offers a proof that verifies offline", async () => {
  const { page, gateway } = world;
  const { receiptId } = await call(9000);
  await page.open(`/receipts/${receiptId}`);
  expect(await textIn(page)).toMatch(/Rules routine large Decided .*Inclusion proof Checked/);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download the proof" }).click(),
  ]);
  await download.saveAs(join(gateway.dir, "proof"));
  writeFileSync(join(gateway.dir, "keys.json"), JSON.stringify(await gateway.jwks()));
  const verified = await countersign(["verify", "proof", "--keys", "keys.json"], { cwd: gateway.dir });
  expect([verified.code, verified.stdout]).toEqual([0, expect.stringContaining(receiptId)]);

  const edit = (from, to) =>
    gateway.runSql(
      shardOfReceipt(receiptId),
      "UPDATE entries SET receipt = replace(receipt, ?, ?) WHERE id = ?",
      from,
      to,
      receiptId,
    );
  await edit('"REQUIRE_APPROVAL"', '"ALLOW"');
  await page.reload();
  expect(await textIn(page)).toContain("Inclusion proof Fails");
  await edit('"ALLOW"', '"REQUIRE_APPROVAL"');
});

test("search trims what was pasted, and takes a receipt's or an action's id", async () => {
  const { page, gateway } = world;
  const { receiptId, json } = await call(9000, { charge: "ch_pasted" });
  await indexed(gateway);
  const search = async (label, text) => {
    await page.open("/activity");
    await page.getByLabel(label).fill(` ${text}\t`);
    await go(page, "Search");
  };
  for (const [label, text] of [
    ["Target", "ch_pasted"],
    ["Receipt or action id", json.error.action_id],
  ]) {
    await search(label, text);
    expect([await rows(), await textIn(page, "tbody")]).toEqual([
      1,
      expect.stringContaining("ch_pasted $90.00"),
    ]);
  }
  await search("Receipt or action id", receiptId);
  expect(page.url()).toContain(`/receipts/${receiptId}`);
});

test("a long target takes no width from the other columns", async () => {
  const { page, agent, gateway } = world;
  const widths = async () => {
    await indexed(gateway);
    await page.open(`/activity?agent=${agent.id}`);
    return page.locator("th").evaluateAll((cells) => cells.map(({ offsetWidth }) => offsetWidth));
  };
  await call(1);
  const before = await widths();
  await call(2, { charge: "W".repeat(400) });
  expect(await widths()).toEqual(before);
});

test("a tripwire's receipt leads to its kill, and the kill to the calls that tripped it", async () => {
  const { page, gateway } = world;
  await call(1);
  const ids = [];
  for (const _ of [1, 2, 3]) ids.unshift((await blocked()).receiptId);
  await expect
    .poll(async () => (await indexed(gateway).then(() => gateway.admin.must("GET", "/kills"))).items.length)
    .toBe(1);
  await indexed(gateway);
  await page.open("/activity?operation=gate.kill");
  await go(page, "gate.kill", "link");
  await go(page, "See the kill", "link");
  expect(await textIn(page)).toContain('The tripwire "probing" fired');
  await go(page, "The calls that tripped it", "link");
  expect(
    await page.locator("tbody a").evaluateAll((links) => links.map(({ href }) => href.split("/").at(-1))),
  ).toEqual(ids);
});

test("two people's findings on one outcome are both kept, and the second person is told", async () => {
  const { page, gateway, lead } = world;
  const id = await lost(400);
  const other = await world.pageOf(["security"]);
  for (const [one, found] of [
    [page, "The call ran"],
    [other, "The call did not run"],
  ]) {
    await one.open(`/receipts/${id}`);
    await one.getByLabel(found).check();
    await one.getByLabel("How you checked").fill(`Saw that ${found}`);
  }
  await go(page, "Record finding");
  expect(await textIn(page, "#notice")).toBe("Your finding is in the ledger.");
  await indexed(gateway);
  await go(other, "Record finding");
  expect(await textIn(other, "#notice")).toContain(
    `${lead.id} recorded a finding while you wrote yours: the call ran.`,
  );
  expect(await textIn(other)).toMatch(
    /These findings disagree.*Saw that The call did not run.*Saw that The call ran/,
  );
  await indexed(gateway);
  await page.open(`/activity?agent=${world.agent.id}`);
  expect(await textIn(page, "tbody .badge")).toBe("Found not to have run");
});

test("the overview shows the rest while the search index is down", async () => {
  const { page, gateway } = world;
  await d1(gateway, "ALTER TABLE receipts RENAME TO out_of_order");
  await page.open("/overview");
  expect(await textIn(page)).toMatch(/Refund on ch_slow.*Unknown outcomes This could not be read just now/);
});
