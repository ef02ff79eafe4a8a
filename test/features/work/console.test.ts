import { expect, test } from "vitest";
import { go, textIn } from "../../app/console/world.ts";
import { accessibilityProblems, DESKTOP, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { usePayments } from "../../support/payments.ts";
import {
  addVerifier,
  authenticity,
  claimedRefund,
  integrity,
  runD1,
  runVerifier,
  startWork,
} from "./support.ts";

const world = usePayments();

test("on a phone, a person goes from the list to an agent's record and to why its work was rejected", async ({
  onTestFinished,
}) => {
  const { agent, gateway, finance } = world;
  const work = await startWork(agent);
  const pending = await work.submit([], { description: "<script>alert(1)</script>\u202e" });
  const failures = {
    count: 1,
    first: [{ code: "omitted_call", message: `<b>A call</b> is left out. ${"And more. ".repeat(12)}` }],
  };
  await (await addVerifier(gateway)).give(work.id, integrity(pending));
  await (await addVerifier(gateway)).give(work.id, authenticity(pending, { failures }));
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await signedInPage(browser, gateway, finance, { viewport: PHONE });
  const shown = () => page.locator("main").innerText();

  await page.open("/work");
  await page.getByRole("link", { name: agent.id }).click();
  await expect.poll(shown).toMatch(/Failures\s+1[\s\S]*authenticity 1[\s\S]*Distinct verifiers\s+2/);
  expect(await accessibilityProblems(page)).toEqual([]);

  await page.getByRole("link", { name: work.id }).click();
  await expect.poll(shown).toContain("<script>alert(1)</script><U+202E>");
  expect(await shown()).toContain("<b>A call</b> is left out.");
  expect(await accessibilityProblems(page)).toEqual([]);

  await runD1(gateway, "UPDATE work_payloads SET text = replace(text, 'alert', 'forged')");
  await page.reload();
  expect(await shown()).toContain("not the one that was submitted");
  expect(await shown()).not.toContain("forged");
  expect(page.problems).toEqual([]);

  await page.setViewportSize(DESKTOP);
  await page.open("/work");
  const id = await page.getByRole("link", { name: work.id }).boundingBox();
  expect(id.height, "the id stays on one line beside a long reason").toBeLessThan(30);
});

test("each claim stands beside its receipt and its result, and an empty report is not called verified", async ({
  onTestFinished,
}) => {
  const { agent, gateway, finance } = world;
  const empty = await startWork(agent);
  const verifiers = [runVerifier(await addVerifier(gateway), 1), runVerifier(await addVerifier(gateway), 2)];
  const browser = await launchBrowser();
  onTestFinished(() => Promise.all([browser.close(), ...verifiers.map((one) => one.stop())]));
  expect((await empty.attest([])).status).toBe("verified");
  const work = await startWork(agent);
  await work.attest([
    await claimedRefund(agent, "ch_true"),
    { ...(await claimedRefund(agent, "ch_real")), target: "ch_said" },
  ]);

  const page = await signedInPage(browser, gateway, finance);
  await page.open(`/work/${work.id}`);
  expect(await textIn(page, "#claims tbody")).toBe(
    "pay.refund on ch_said: succeeded pay.refund on ch_real for 100 Succeeded Refuted wrong target " +
      "pay.refund on ch_true: succeeded pay.refund on ch_true for 100 Succeeded Borne out",
  );
  await page.open(`/work?agent=${agent.id}`);
  expect(await textIn(page, `tr:has-text("${empty.id}")`)).toContain("Nothing claimed");
  await go(page, empty.id, "link");
  expect(await textIn(page)).toContain("no receipt bears out anything that it says");
  expect(await textIn(page)).not.toMatch(/Verified|claims match/);
});
