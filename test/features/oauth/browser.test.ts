import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { SHOP_SECRET, useShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { accessibilityProblems, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { startUpstream } from "../../support/upstream.ts";
import { connectOfficialHost, HOST_KINDS } from "./hosts.ts";
import { hostsPolicy, outcomeOf, register } from "./support.ts";

const CONFORMANCE = join(
  import.meta.dirname,
  "../../../node_modules/@modelcontextprotocol/conformance/dist/index.js",
);

const world = useShop(hostsPolicy);
let browser = null;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

async function newEngineer(options) {
  const person = await world.gateway.person(["support"]);
  const page = await signedInPage(browser, world.gateway, person, options);
  onTestFinished(() => page.context().close());
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const allow = (url) => page.goto(url).then(() => press("Allow"));
  return { person, page, press, allow };
}

test.each(Object.keys(HOST_KINDS))(
  "%s, given only the URL, has its person sign in, works as their agent, and refreshes by itself",
  async (kind) => {
    const { person, page, press } = await newEngineer();
    await press("Sign out");
    await page.getByRole("button", { name: "Sign in with a passkey" }).waitFor();
    const host = await connectOfficialHost(kind, `${world.gateway.url}/proxy/shop`, async (url) => {
      await page.goto(url);
      await press("Sign in with a passkey");
      await page.getByRole("heading", { name: "Connect a host?" }).waitFor();
      expect(await page.locator("main").innerText()).toMatch(
        /Test Editor.*127\.0\.0\.1:\d+, a program on this computer/s,
      );
      await press("Allow");
    });
    expect(await host.lookup()).toBe("lookup c_1");
    expect(world.shop.received.at(-1).headers.authorization).toBe(`Bearer ${SHOP_SECRET}`);
    expect(JSON.stringify(world.shop.received)).not.toContain(host.kept.tokens.access_token);
    const [{ agent }] = (await person.must("GET", "/connections")).items;
    const { items } = await world.gateway.admin.must("GET", "/principals");
    expect(items.find(({ id }) => id === agent)).toMatchObject({
      owner: person.id,
      roles: ["support"],
    });

    const before = host.kept.tokens;
    await world.gateway.advanceClock(61 * 60_000);
    expect(await host.lookup()).toBe("lookup c_1");
    expect(host.kept.tokens.refresh_token).not.toBe(before.refresh_token);
    expect([world.shop.ran.length, page.problems]).toEqual([2, []]);
  },
);

test("on a phone, a person consents, sees the connection, and ends it", async () => {
  const { page, press } = await newEngineer({ viewport: PHONE });
  const host = await connectOfficialHost("client 2.x", `${world.gateway.url}/proxy/shop/mcp`, async (url) => {
    await page.goto(url);
    expect(await accessibilityProblems(page)).toEqual([]);
    await press("Allow");
  });
  await page.getByText("Back at the host.").waitFor();
  await page.open("/connections");
  expect(await page.locator("tbody tr").allInnerTexts()).toEqual([expect.stringContaining("Test Editor")]);
  expect(await accessibilityProblems(page)).toEqual([]);
  page.on("dialog", (dialog) => dialog.accept());
  await press("End");
  await page.getByText("No host is connected.").waitFor();
  expect(await outcomeOf(world.gateway, host.kept.tokens.access_token)).toBe("unknown_caller");
  expect(world.shop.ran).toEqual([]);
});

test("the conformance suite's authorization-server scenarios pass", async () => {
  const { allow } = await newEngineer();
  const free = await startUpstream();
  free.close();
  const { client_id } = (await register(world.gateway)).json;
  const { url } = world.gateway;
  const flags = ["--url", url, "--client-id", client_id, "--resource", `${url}/proxy/shop`];
  const suite = spawn(process.execPath, [
    CONFORMANCE,
    "authorization",
    ...flags,
    "--port",
    new URL(free.url).port,
  ]);
  onTestFinished(() => suite.kill());
  const closed = once(suite, "close");
  let output = "";
  for (const stream of [suite.stdout, suite.stderr]) stream.on("data", (text) => (output += text));
  await expect.poll(() => output, { timeout: 60_000 }).toMatch(/oauth\/authorize\?\S+\s/);
  await allow(/http\S+oauth\/authorize\?\S+/.exec(output)[0]);
  const [code] = await closed;
  expect(output).toMatch(/authorization-server-metadata-endpoint: [1-9]\d* passed, 0 failed/);
  expect(output).toMatch(/authorization-code-grant: [1-9]\d* passed, 0 failed/);
  expect(code, output).toBe(0);
});
