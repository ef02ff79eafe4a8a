// With SCREENSHOTS set to a folder, this also saves every page there, at both sizes and in both schemes.
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CLIENT_SECRET, startProvider } from "../../features/accounts/provider.ts";
import { accessibilityProblems, DESKTOP, launchBrowser, newPage, PHONE } from "../../support/browser.ts";
import { startGateway } from "../../support/gateway.ts";
import { consoleOrigin } from "../../support/passkey.ts";
import { PAY_SECRET } from "../../support/payments-policy.ts";
import { startUpstream } from "../../support/upstream.ts";
import { answerAsPayments, companyPolicy, endInTrouble, liveADay } from "./company-day.ts";

const world = {};
let page = null;

// Chromium may have to be installed first.
beforeAll(async () => {
  world.browser = await launchBrowser();
  world.provider = await startProvider();
  world.upstream = await startUpstream(answerAsPayments);
  world.gateway = await startGateway({
    vars: { UPSTREAM_PAY: PAY_SECRET, UPSTREAM_TRACKER: CLIENT_SECRET },
    policy: companyPolicy(world.upstream.url, world.provider.url),
  });
  page = await newPage(world.browser, world.gateway);
}, 600_000);

afterAll(async () => {
  await world.browser?.close();
  await world.gateway?.stop();
  world.upstream?.close();
  world.provider?.close();
});

/** Sizes and schemes are paired the other way round than in browser.test.ts. */
async function visit(paths) {
  for (const [name, path] of Object.entries(paths)) {
    for (const [size, viewport, colorScheme] of [
      ["phone", PHONE, "light"],
      ["desktop", DESKTOP, "dark"],
    ]) {
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      const status = (await page.open(path)).status();
      expect([status, await accessibilityProblems(page)], `${name} on a ${size}`).toEqual([200, []]);
      if (process.env.SCREENSHOTS) await save(`${name}-${size}`);
    }
  }
  expect(page.problems).toEqual([]);
}

async function save(name) {
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({
      path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`),
      fullPage: true,
    });
  }
}

/** Names and times beside a wide column stay on one line. */
async function expectUnbroken() {
  for (const [path, selector, viewport] of [
    ["/overview", "#agents td:first-child a", PHONE],
    ["/overview", "#agents td:first-child a", DESKTOP],
    ["/activity", "tbody time", DESKTOP],
  ]) {
    await page.setViewportSize(viewport);
    await page.open(path);
    const lines = await page
      .locator(selector)
      .evaluateAll((all) => all.map((one) => one.getClientRects().length));
    expect(new Set(lines), path).toEqual(new Set([1]));
  }
}

test("after a day's work every page opens, fits the screen and passes axe", async () => {
  const { opsLead, paths } = await liveADay(world);
  const [name, value] = opsLead.ui.cookie.split("=");
  await page.context().addCookies([{ name, value, url: consoleOrigin(world.gateway) }]);
  await expectUnbroken();
  await visit(paths);
  const later = await endInTrouble({ ...world, opsLead });
  await visit(later);
  const sections = await page
    .locator(".sidebar nav a")
    .evaluateAll((all) => all.map((link) => link.pathname));
  const visited = Object.values({ ...paths, ...later }).map(
    (path) => `/gate/console${path.replace(/\/?\?.*/, "")}`,
  );
  expect(visited).toEqual(expect.arrayContaining(sections));
}, 600_000);
