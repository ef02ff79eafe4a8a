import { generateKeyPairSync } from "node:crypto";
import { decodeJwt, decodeProtectedHeader, SignJWT } from "jose";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { shopPolicy } from "../../kernel/protocols/mcp/support/shop.ts";
import {
  IDP_SECRET,
  signInThrough,
  startIdentityProvider,
  startSignIn,
} from "../../support/identity-provider.ts";
import { consoleClient, consoleOrigin, signIn } from "../../support/passkey.ts";
import { useCompany, verified } from "./company.ts";

const world = useCompany();
// Sign-ins in the same second would each wait out the pause between strangers' reloads.
beforeAll(() => world.gateway.retime(1000));
const signInAs = (claims) => world.signIn(world.idp.account(claims));
const engineer = () => world.idp.account({ groups: ["engineering"] });

async function otherProvider(configuration) {
  const idp = await startIdentityProvider(world.gateway, configuration);
  onTestFinished(idp.close);
  return idp;
}

describe("who a person is", () => {
  test("a person is made at first sign-in, with no key, and is then known by subject whatever their address", async () => {
    const account = world.idp.account(verified("Dev.One@Acme.example", ["engineering", "choir"]));
    const { person } = await world.signIn(account);
    expect(person).toMatchObject({
      id: "dev.one",
      roles: ["support"],
      email: "dev.one@acme.example",
      keys: [],
    });
    account.email = "other@acme.example";
    await world.gateway.person([], { email: account.email });
    expect((await world.signIn(account)).person).toEqual(person);
    const { receipts, text } = await world.gateway.ledger();
    const about = receipts.filter(({ requester, details }) =>
      [requester, details?.principal].includes(person.id),
    );
    expect(about.map(({ operation }) => operation)).toEqual([
      "gate.principal.register",
      "gate.login",
      "gate.login",
    ]);
    expect(about[1].details).toEqual({ issuer: `${world.idp.issuer}/`, groups: ["engineering"] });
    expect(text + world.gateway.logs.join()).not.toContain(IDP_SECRET);
  });

  test("two first sign-ins at once make one person", async () => {
    const account = engineer();
    const before = (await world.principals()).length;
    const flows = [await startSignIn(world.gateway, account), await startSignIn(world.gateway, account)];
    const jar = flows.map(({ cookie }) => cookie).join("; ");
    const replies = await Promise.all(flows.map(({ finish }) => finish(jar)));
    expect([replies.map(({ status }) => status), (await world.principals()).length]).toEqual([
      [303, 303],
      before + 1,
    ]);
  });

  test("the same subject at another issuer is someone else, and the first issuer's logins end", async () => {
    const account = engineer();
    const first = await world.signIn(account);
    const other = await otherProvider();
    await world.usePolicy({ oidc: { issuer: other.issuer } });
    expect((await first.ui.get("")).status).toBe(401);
    expect((await world.signIn(other.account(account))).person.id).not.toBe(first.person.id);
  });

  test("only a verified address links to a registered person, and only one account does", async () => {
    const email = "desk@acme.example";
    const { id } = await world.gateway.person(["auditor"], { email });
    for (const claims of [
      { email },
      { email, email_verified: false },
      { email, email_verified: "false" },
      { preferred_username: id },
    ]) {
      const { person } = await signInAs({ ...claims, groups: ["engineering"] });
      expect([person.id === id, person.roles, person.email ?? null]).toEqual([false, ["support"], null]);
    }
    expect((await signInAs(verified("des\u212a@acme.example"))).person.id).not.toBe(id);
    expect((await signInAs(verified(email))).person).toMatchObject({ id, roles: ["auditor", "support"] });
    expect((await signInAs(verified(email))).person.id).not.toBe(id);
  });

  test("nobody becomes an agent's owner, or the admin, by what they are called", async () => {
    await world.gateway.agent(["support"], { owner: "Platform" });
    for (const name of ["platform", "admin"])
      expect((await signInAs(verified(`${name}@guest.example`))).person.id).toMatch(
        new RegExp(`^${name}-\\w{6}$`),
      );
    expect((await signInAs({ preferred_username: "<名前>", groups: ["engineering"] })).person.id).toMatch(
      /^person-/,
    );
  });

  test("a deactivated person is not made again, by subject or by address, until an admin registers them", async () => {
    const { admin } = world.gateway;
    const account = world.idp.account(verified("leaver@acme.example"));
    const { person, ui } = await world.signIn(account);
    const unlinked = await world.gateway.person([], { email: "gone@acme.example" });
    for (const { id } of [person, unlinked]) await admin.must("DELETE", `/principals/${id}`);
    expect((await ui.get("")).status).toBe(401);
    for (const reply of [await world.signIn(account), await signInAs(verified("gone@acme.example"))])
      expect(reply).toMatchObject({
        status: 403,
        text: expect.stringContaining("deactivated"),
        ui: undefined,
      });
    const again = await world.gateway.person([], { email: account.email });
    expect((await world.signIn(account)).person.id).toBe(again.id);
  });
});

describe("groups", () => {
  test("roles follow the groups at each sign-in, and one that no group gives is left alone", async () => {
    const account = engineer();
    const { person } = await world.signIn(account);
    await world.gateway.admin.must("PATCH", `/principals/${person.id}`, { roles: ["support", "auditor"] });
    account.groups = ["finance-team"];
    expect((await world.signIn(account)).person.roles).toEqual(["auditor", "finance", "approver"]);
    await world.usePolicy({ roles: { "finance-team": ["finance"] } });
    expect((await world.signIn(account)).person.roles).toEqual(["auditor", "finance"]);
  });

  test("no group, no entry: nobody is made or linked", async () => {
    await world.gateway.person(["auditor"], { email: "outside@acme.example" });
    const before = await world.principals();
    for (const groups of [undefined, [], ["choir"], ["Engineering"], ["constructor", "__proto__"]])
      expect(await signInAs({ ...verified("outside@acme.example"), groups })).toMatchObject({
        status: 403,
        text: expect.stringContaining("none of the groups"),
        ui: undefined,
      });
    expect(await world.principals()).toEqual(before);
  });

  test("a person who comes back in no group loses their roles and their earlier login", async () => {
    const account = engineer();
    const { person, ui } = await world.signIn(account);
    account.groups = [];
    expect((await world.signIn(account)).status).toBe(403);
    expect([(await world.principal(person.id)).roles, (await ui.get("")).status]).toEqual([[], 401]);
  });

  test.each([
    ["groups", { groups: "engineering" }],
    ["realm.roles", { realm: { roles: ["engineering"] } }],
  ])("groups_claim %s reads %j", async (groups_claim, claims) => {
    await world.usePolicy({ oidc: { groups_claim } });
    expect((await signInAs(claims)).person.roles).toEqual(["support"]);
  });

  test("an address counts as a group only when it is verified", async () => {
    await world.usePolicy({ oidc: { groups_claim: "email" }, roles: { "lead@acme.example": ["finance"] } });
    expect((await signInAs({ email: "lead@acme.example" })).status).toBe(403);
    expect((await signInAs(verified("lead@acme.example"))).person.roles).toEqual(["finance"]);
  });

  test.each([
    ["fails", (context) => Object.assign(context, { status: 500 })],
    ["speaks of someone else", ({ body }) => Object.assign(body, { sub: "other", groups: ["admins"] })],
    [
      "only points to the groups",
      ({ body }) => Object.assign(body, { groups: undefined, _claim_names: { groups: "a" } }),
    ],
    ["gives groups that are no names", ({ body }) => Object.assign(body, { groups: [{ id: 1 }] })],
  ])("when UserInfo %s, the sign-in is refused and the roles stay", async (_, alter) => {
    const account = engineer();
    const { person } = await world.signIn(account);
    world.idp.alter = (context) => context.path === "/me" && alter(context);
    expect(await world.signIn(account)).toMatchObject({ status: 403, ui: undefined });
    expect(await world.principal(person.id)).toEqual(person);
  });
});

describe("the exchange", () => {
  test.each([
    ["a public client", { client: { token_endpoint_auth_method: "none" } }, { secret: undefined }],
    [
      "a secret in the form",
      {
        clientAuthMethods: ["client_secret_post"],
        client: { token_endpoint_auth_method: "client_secret_post" },
      },
    ],
    ["claims in the ID token", { conformIdTokenClaims: false }],
  ])("it works with %s", async (_, configuration, oidc = {}) => {
    const idp = await otherProvider(configuration);
    await world.usePolicy({ oidc: { issuer: `${idp.issuer}/`, ...oidc } });
    expect((await world.signIn(idp.account(verified(`${Date.now()}@acme.example`)))).person.roles).toEqual([
      "support",
    ]);
    expect(idp.asked.includes("/me")).toBe(configuration.conformIdTokenClaims !== false);
  });

  test("an answer works once, in the browser that asked, and a bad one reaches neither the provider nor Control", async () => {
    const { gateway, idp } = world;
    const [flow, other] = [await startSignIn(gateway, engineer()), await startSignIn(gateway, engineer())];
    expect(flow.asked.get("code_challenge_method")).toBe("S256");
    const renamed = `${flow.cookie.split("=")[0]}=${other.cookie.split("=")[1]}`;
    idp.asked.length = 0;
    await gateway.takeAsked();
    for (const cookie of ["", other.cookie, renamed, flow.cookie.replace("=e", "=f")]) {
      const { status, headers } = await flow.finish(cookie);
      expect([status, headers["set-cookie"]]).toEqual([400, undefined]);
    }
    expect([idp.asked, (await gateway.takeAsked()).filter((one) => /snapshot|login/i.test(one))]).toEqual([
      [],
      [],
    ]);
    other.answer.set("code", flow.answer.get("code"));
    expect(await other.finish()).toMatchObject({
      text: expect.stringContaining("invalid_grant"),
      ui: undefined,
    });
    expect((await flow.finish()).status).toBe(303);
    expect(await flow.finish()).toMatchObject({ status: 403, ui: undefined });
  });

  test("a state is spent even where the provider would honour its code twice", async () => {
    const flow = await startSignIn(world.gateway, engineer());
    const first = {};
    world.idp.alter = (context) => {
      first[context.path] ??= context.body;
      context.res.removeHeader("www-authenticate");
      Object.assign(context, { status: 200, body: first[context.path] });
    };
    expect([(await flow.finish()).status, (await flow.finish()).status]).toEqual([303, 400]);
  });

  const strangersKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
  test.each([
    [303, {}],
    [403, { aud: "another-client" }],
    [403, { iss: "https://other.example" }],
    [403, { nonce: "another" }],
    [403, { exp: 1 }],
    [403, {}, strangersKey],
  ])(
    "the answer is %i to an ID token that is signed again with %j (%#)",
    async (status, claims, key = undefined) => {
      world.idp.alter = async ({ path, body }) => {
        if (path !== "/token") return;
        body.id_token = await new SignJWT({ ...decodeJwt(body.id_token), ...claims })
          .setProtectedHeader(decodeProtectedHeader(body.id_token))
          .sign(key ?? world.idp.privateKey);
      };
      const before = (await world.principals()).length;
      expect((await world.signIn(engineer())).status).toBe(status);
      expect((await world.principals()).length - before).toBe(status === 303 ? 1 : 0);
    },
  );

  test("a code goes to no provider but the one that was asked", async () => {
    const [mixed, overtaken] = [
      await startSignIn(world.gateway, engineer()),
      await startSignIn(world.gateway, engineer()),
    ];
    mixed.answer.set("iss", "https://other.example");
    world.idp.asked.length = 0;
    expect([(await mixed.finish()).status, world.idp.asked]).toEqual([403, []]);
    const other = await otherProvider();
    await world.usePolicy({ oidc: { issuer: other.issuer } });
    expect([(await overtaken.finish()).ui, other.asked]).toEqual([undefined, []]);
  });

  test("each failure names its cause", async () => {
    expect((await world.signIn({ sub: "nobody" })).text).toContain("access_denied");
    for (const [secret, cause] of [
      ["UPSTREAM_WRONG", /client_id and secret|invalid_client/],
      ["UPSTREAM_UNSET", /UPSTREAM_UNSET is not set/],
    ]) {
      await world.usePolicy({ oidc: { secret } });
      expect((await world.signIn(engineer())).text).toMatch(cause);
    }
    const [plain, down] = [await otherProvider(), await otherProvider()];
    plain.alter = ({ body }) => Object.assign(body, { authorization_endpoint: "http://idp.example/auth" });
    down.close();
    for (const [policy, cause] of [
      [{ oidc: { issuer: plain.issuer } }, "not HTTPS"],
      [{ oidc: { issuer: down.issuer } }, "could not be reached"],
      [shopPolicy(world.shop.url), "names no identity provider"],
    ]) {
      await world.usePolicy(policy);
      expect((await consoleClient(world.gateway).get("/sign-in/oidc")).text).toContain(cause);
    }
  });

  test("it leads back to the page that was asked for, and never off the console", async () => {
    const account = engineer();
    const home = "/gate/console";
    for (const [next, location] of [
      [`${consoleOrigin(world.gateway)}${home}/principals?a=b`, `${home}/principals?a=b`],
      [`https://other.example${home}/x`, home],
      [`//other.example${home}/x`, home],
      [`${home}/../../proxy/shop`, home],
      [`${home}/sign-in/oidc`, home],
      [`${home}/x?${"a".repeat(2570)}`, `${home}/x?${"a".repeat(2570)}`],
      [`${home}/x?${"a".repeat(3000)}`, home],
    ])
      expect((await signInThrough(world.gateway, account, next)).headers.location).toBe(location);
  });

  test("passkeys work beside it, signing out ends its login, and an unfinished sign-in lapses", async () => {
    const { gateway } = world;
    const { person, ui } = await world.signIn(engineer());
    const withPasskey = await signIn(gateway, person);
    await ui.post("/sign-out");
    expect([(await ui.get("")).status, (await withPasskey.get("")).status]).toEqual([401, 200]);
    const flow = await startSignIn(gateway, engineer());
    await gateway.advanceClock(16 * 60_000);
    expect((await flow.finish()).status).toBe(400);
  });

  test("a login lasts no longer than reauthenticate", async () => {
    await world.usePolicy(world.policy().replace('"7d"', '"1h"'));
    const { ui } = await world.signIn(engineer());
    await world.gateway.advanceClock(61 * 60_000);
    expect((await ui.get("")).status).toBe(401);
  });
});
