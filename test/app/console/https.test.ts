import { hash, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchBrowser, newPage } from "../../support/browser.ts";
import { IDP_SECRET, startIdentityProvider } from "../../support/identity-provider.ts";
import { consoleOrigin, enrolmentLink } from "../../support/passkey.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { consolePolicy, waitingRefund } from "./fixtures.ts";
import { comesToSay, go, textIn } from "./world.ts";

const world = usePayments(consolePolicy, { https: true, vars: { UPSTREAM_IDP: IDP_SECRET } });
let browser = null;

// Chromium may have to be installed first. It accepts this one certificate's key, and no other.
beforeAll(async () => {
  const { publicKey } = new X509Certificate(readFileSync(world.gateway.https.certificate));
  const pin = hash("sha256", publicKey.export({ type: "spki", format: "der" }), "base64");
  browser = await launchBrowser([`--ignore-certificate-errors-spki-list=${pin}`]);
}, 600_000);
afterAll(() => browser?.close());

const secureOrigin = () => consoleOrigin(world.gateway.https);
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);

async function securePage() {
  const page = await newPage(browser, world.gateway.https);
  onTestFinished(() =>
    page
      .context()
      .close()
      .then(() => expect(page.problems).toEqual([])),
  );
  return page;
}

async function enrolled(roles) {
  const page = await securePage();
  const link = new URL(await enrolmentLink(world.gateway, await world.gateway.person(roles)));
  await page.open(`/enrol${link.hash}`);
  await go(page, "Create a passkey");
  return page;
}

const cookiesOf = async (page) =>
  (await page.context().cookies()).filter(({ name }) => name.includes("countersign"));

const LOGIN = {
  name: "__Host-countersign-login",
  domain: "localhost",
  path: "/",
  secure: true,
  httpOnly: true,
  sameSite: "Lax",
};

test("a passkey signs in and approves, and the receipt names the HTTPS origin", async () => {
  const page = await enrolled(["finance"]);
  const { id } = await waitingRefund(world.agent, 100, { charge: "ch_vip" });
  await go(page, "Sign out");
  expect(await cookiesOf(page)).toEqual([]);

  await page.open(`/actions/${id}`);
  await go(page, "Sign in with a passkey");
  expect([page.url(), await cookiesOf(page)]).toMatchObject([
    `${secureOrigin()}/gate/console/actions/${id}`,
    [LOGIN],
  ]);
  await go(page, "Approve with passkey");
  expect(await textIn(page, "#notice")).toContain("You approved it");
  const { receiptId } = await refund(world.agent, 100, { charge: "ch_vip" });
  await comesToSay(page, "The call was sent and succeeded.");
  const { approvals } = await world.gateway.admin.receipt(receiptId);
  expect([amounts(), approvals.map(({ passkey }) => passkey.origin)]).toEqual([[100], [secureOrigin()]]);

  await page.reload();
  expect([await textIn(page, "#notice"), await cookiesOf(page)]).toMatchObject(["", [LOGIN]]);
});

test("a login counts only under its __Host- name, and not after signing out", async () => {
  const [page, other] = [await enrolled(["finance"]), await securePage()];
  const [login] = await cookiesOf(page);
  const statusWith = async (name) => {
    await other.context().clearCookies();
    await other.context().addCookies([{ ...login, name }]);
    return (await other.open("")).status();
  };
  expect([await statusWith("countersign-login"), await statusWith(login.name)]).toEqual([401, 200]);
  await go(page, "Sign out");
  expect(await statusWith(login.name)).toBe(401);
});

test("the login is sent to every path of the host, and never reaches an upstream", async () => {
  const page = await enrolled(["finance"]);
  await page.goto(`${secureOrigin()}/gate/health`);
  const send = async (key) => {
    const headers = { "content-type": "application/json", authorization: `Bearer ${key}` };
    const reply = await fetch("/proxy/pay/v1/refunds", {
      method: "POST",
      headers,
      body: '{"charge":"ch_1","amount":7}',
    });
    return reply.text().then(() => reply.status);
  };
  const [request, status] = await Promise.all([
    page.waitForRequest("**/refunds"),
    page.evaluate(send, world.agent.key),
  ]);
  expect([status, await request.headerValue("cookie")]).toEqual([200, expect.stringContaining(LOGIN.name)]);
  expect([amounts(), JSON.stringify(world.upstream.received[0].headers)]).toEqual([
    [7],
    expect.not.stringContaining("countersign-login"),
  ]);
});

test("a company account signs in through another site, and comes back to the action that it then approves", async () => {
  const { gateway, upstream, agent } = world;
  const idp = await startIdentityProvider(gateway.https);
  onTestFinished(idp.close);
  const oidc = { issuer: idp.issuer, client_id: "countersign", secret: "UPSTREAM_IDP" };
  await gateway.setPolicy(
    consolePolicy(upstream.url, `sign_in: ${JSON.stringify({ oidc, roles: { money: ["finance"] } })}`),
  );
  const { sub } = idp.account({ email: "ines@acme.example", email_verified: true, groups: ["money"] });
  const { id } = await waitingRefund(agent, 6000);

  const page = await securePage();
  await page.open(`/actions/${id}`);
  await go(page, "Sign in with your company account", "link");
  expect(await cookiesOf(page)).toMatchObject([{ name: expect.stringMatching(/^__Host-/), secure: true }]);
  await page.getByLabel("Account").fill(sub);
  await go(page, "Continue");
  await page.waitForURL(`${secureOrigin()}/gate/console/actions/${id}`);
  expect(await cookiesOf(page)).toMatchObject([LOGIN]);
  await go(page, "Approve");
  await refund(agent, 6000);
  expect(amounts()).toEqual([6000]);
});
