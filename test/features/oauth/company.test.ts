// The whole way, as an engineer goes it: an official client, Chromium and `oidc-provider`.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { shopPolicy } from "../../kernel/protocols/mcp/support/shop.ts";
import { accessibilityProblems, launchBrowser, newPage } from "../../support/browser.ts";
import { useCompany, verified } from "../login/company.ts";
import { connectOfficialHost, HOST_KINDS } from "./hosts.ts";
import { outcomeOf } from "./support.ts";

const world = useCompany();
let browser = null;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

async function openPage() {
  const page = await newPage(browser, world.gateway);
  onTestFinished(() => page.context().close());
  return page;
}

const companyLink = (page) => page.getByRole("link", { name: "Sign in with your company account" });

test.each(Object.keys(HOST_KINDS))(
  "with %s, a newcomer pastes one URL, signs in at the company, and works until they leave their group",
  async (kind) => {
    const account = world.idp.account(verified(`${kind.replace(/\W/g, "")}@acme.example`));
    const page = await openPage();
    const host = await connectOfficialHost(kind, `${world.gateway.url}/gate/mcp`, async (url) => {
      await page.goto(url);
      await companyLink(page).click();
      await page.getByLabel("Account").fill(account.sub);
      await page.getByRole("button", { name: "Continue" }).click();
      await page.getByRole("button", { name: "Allow" }).click();
    });
    const name = "shop__lookup";
    const { content } = await host.client.callTool({ name, arguments: { customer: "c_1" } });
    expect(content[0].text).toBe("lookup c_1");
    const principals = await world.principals();
    const person = principals.find(({ email }) => email === account.email);
    expect(principals.filter(({ owner }) => owner === person.id)).toMatchObject([{ roles: ["support"] }]);

    account.groups = ["finance-team"];
    await world.signIn(account);
    expect(await outcomeOf(world.gateway, host.kept.tokens.access_token, { path: "/gate/mcp", name })).toBe(
      "unknown_caller",
    );
    expect([world.shop.ran, page.problems]).toEqual([["lookup c_1"], []]);
  },
);

test("the sign-in page offers the company account as soon as the policy does, and not before", async () => {
  const page = await openPage();
  await world.usePolicy(shopPolicy(world.shop.url));
  const [offered] = await Promise.all([page.waitForResponse(/offered$/), page.open("")]);
  expect([await offered.json(), await companyLink(page).count()]).toEqual([false, 0]);
  await world.gateway.setPolicy(world.policy());
  await page.open("");
  await companyLink(page).waitFor();
  expect(await accessibilityProblems(page)).toEqual([]);
});
