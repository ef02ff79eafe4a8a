import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { afterAll, expect, test } from "vitest";
import { consolePolicy, voteFields, waitingRefund } from "../../app/console/fixtures.ts";
import { consoleClient } from "../../support/passkey.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { loadPolicy } from "../../support/policy.ts";
import { startUpstream } from "../../support/upstream.ts";

const [keys, otherKeys] = await Promise.all([generateKeyPair("RS256"), generateKeyPair("RS256")]);
const certs = JSON.stringify({
  keys: [{ ...(await exportJWK(keys.publicKey)), kid: "current", alg: "RS256" }],
});
const team = await startUpstream(({ url }, response) =>
  response.writeHead(url === "/cdn-cgi/access/certs" ? 200 : 404).end(certs),
);
afterAll(() => team.close());

const withAccess = (url) =>
  consolePolicy(url, `console: { access: { issuer: "${team.url}/", audience: app-tag } }`);
const world = usePayments(withAccess);

async function throughAccess(claims, key = keys.privateKey) {
  const exp = Math.floor(Date.now() / 1000) + 600;
  const jwt = await new SignJWT({
    iss: team.url,
    aud: ["app-tag"],
    sub: "user-1",
    type: "app",
    exp,
    ...claims,
  })
    .setProtectedHeader({ alg: "RS256", kid: "current" })
    .sign(key);
  return consoleClient(world.gateway, { headers: { "cf-access-jwt-assertion": jwt } });
}

test("a person whom Access vouches for approves, but not where a passkey is asked for", async () => {
  const person = await world.gateway.person(["finance"], { email: "treasury@acme.example" });
  const ui = await throughAccess({ email: "Treasury@ACME.example" });
  const [plain, guarded] = [
    await waitingRefund(world.agent, 9000),
    await waitingRefund(world.agent, 1, { charge: "ch_vip" }),
  ];
  expect((await ui.post("/rulings", voteFields("approve", [plain]))).status).toBe(303);
  expect((await ui.post("/rulings", voteFields("approve", [guarded]))).status).toBe(403);
  expect((await ui.get(`/actions/${guarded.id}`)).text).toContain("This needs a passkey, and you have none.");
  const { receiptId } = await refund(world.agent, 9000);
  expect((await world.agent.receipt(receiptId)).approvals).toMatchObject([
    { approver: person.id, passkey: null },
  ]);
  expect(world.upstream.received).toHaveLength(1);
  expect((await ui.post("/sign-out")).text).toContain('href="/cdn-cgi/access/logout"');
});

test("the team's keys are fetched past Cloudflare's cache", () => {
  expect(team.received).toMatchObject([{ headers: { "cache-control": "no-cache", pragma: "no-cache" } }]);
});

test("a person who was registered after the shard last heard from Control approves at once", async () => {
  // Only a newcomer on a shard that exists already is a mere addition.
  for (let count = 0; count < 4; count++) await world.gateway.person();
  const action = await waitingRefund(world.agent, 9000);
  await world.gateway.person(["finance"], { email: "newcomer@acme.example" });
  const ui = await throughAccess({ email: "newcomer@acme.example" });
  expect((await ui.post("/rulings", voteFields("approve", [action]))).status).toBe(303);
  expect([(await refund(world.agent, 9000)).status, world.upstream.received.length]).toEqual([200, 1]);
});

test("a service token is never a person, even with a person's address", async () => {
  await world.gateway.person(["finance"], { email: "robot@acme.example" });
  for (const claims of [
    { sub: "", common_name: "id.access" },
    { common_name: "id.access", email: "robot@acme.example" },
  ]) {
    const { status, text } = await (await throughAccess(claims)).get("");
    expect([status, text.includes("A service token is not a person")]).toEqual([401, true]);
  }
});

test("a token for another application or team, an expired or forged one, or a look-alike address is refused", async () => {
  const email = "desk@acme.example";
  await world.gateway.person(["finance"], { email });
  const clients = await Promise.all([
    throughAccess({ email }),
    throughAccess({ email, aud: ["other-tag"] }),
    throughAccess({ email, iss: "https://other.cloudflareaccess.com" }),
    throughAccess({ email, exp: 1 }),
    throughAccess({ email, exp: undefined }),
    throughAccess({ email }, otherKeys.privateKey),
    throughAccess({ email: "des\u212a@acme.example" }),
  ]);
  const statuses = await Promise.all(clients.map(async (ui) => (await ui.get("")).status));
  expect(statuses).toEqual([200, 401, 401, 401, 401, 401, 401]);
});

test("twenty made-up tokens at once ask Control far fewer times", async () => {
  const ui = consoleClient(world.gateway, { headers: { "cf-access-jwt-assertion": "made.up.token" } });
  await world.gateway.takeAsked();
  const replies = await Promise.all(Array.from({ length: 20 }, () => ui.get("")));
  expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([401]));
  expect((await world.gateway.takeAsked()).filter((one) => one === "control snapshot").length).toBeLessThan(
    10,
  );
});

test("deactivating the person, or taking Access out of the policy, ends the login at once", async () => {
  const leaver = await world.gateway.person([], { email: "leaver@acme.example" });
  await world.gateway.person([], { email: "stayer@acme.example" });
  const clients = await Promise.all(
    ["leaver", "stayer"].map((name) => throughAccess({ email: `${name}@acme.example` })),
  );
  const statuses = () => Promise.all(clients.map(async (ui) => (await ui.get("")).status));
  expect(await statuses()).toEqual([200, 200]);
  await world.gateway.admin.must("DELETE", `/principals/${leaver.id}`);
  expect(await statuses()).toEqual([401, 200]);
  await world.gateway.setPolicy(consolePolicy(world.upstream.url));
  expect(await statuses()).toEqual([401, 401]);
});

test.each([
  "acme.cloudflareaccess.com",
  "http://acme.cloudflareaccess.com",
  "https://acme.cloudflareaccess.com/certs",
])("the issuer %s is a load error", (issuer) => {
  const [problem] = loadPolicy(`gateway: acme\nconsole:\n  access: { issuer: "${issuer}", audience: tag }\n`);
  expect(problem).toMatchObject({ line: 3, message: expect.stringContaining("console.access.issuer") });
});
