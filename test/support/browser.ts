import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { chromium } from "playwright-core";
import { findChromium } from "./chromium.ts";
import { consoleOrigin, enrolmentLink } from "./passkey.ts";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

export const PHONE = { width: 390, height: 844 };
export const DESKTOP = { width: 1280, height: 800 };

export function launchBrowser(flags = []) {
  return chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic", ...flags],
  });
}

/**
 * A page in a browser profile of its own, with a virtual authenticator. `page.open(path)` goes below
 * `/gate/console`, and `page.problems` collects script errors and whatever the CSP blocked.
 */
export async function newPage(browser, gateway, options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  const page = await context.newPage();
  const devtools = await context.newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: {
      protocol: "ctap2",
      transport: "internal",
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.message));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) page.problems.push(message.text());
  });
  page.open = (path) => page.goto(`${consoleOrigin(gateway)}/gate/console${path}`);
  return page;
}

/** A `newPage` on which the person has followed an enrolment link, and so is signed in. */
export async function signedInPage(browser, gateway, person, options) {
  const page = await newPage(browser, gateway, options);
  await page.goto(await enrolmentLink(gateway, person));
  await page.getByRole("button", { name: "Create a passkey" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  return page;
}

/** What axe rates serious or critical on the page as it stands, and whether it scrolls sideways. */
export async function accessibilityProblems(page) {
  if (await page.evaluate(() => !window.axe)) await page.evaluate(AXE);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const serious = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target).join(", ")}`);
  const overflows = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  return overflows ? [...serious, "the page is wider than the screen"] : serious;
}
