import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { consoleClient } from "../../support/passkey.ts";
import { authorize, authorizeUrlOf, connectAt, consent, consolePath } from "./browsing.ts";
import { close, linkIn, read, useTracker } from "./world.ts";

const world = useTracker();
const edit = ({ id }, changes) => world.gateway.admin.must("PATCH", `/principals/${id}`, changes);

test("the first call says where to connect, and then runs as the owner, touching only its shard", async () => {
  const { alice, gateway, provider } = world;
  await gateway.takeAsked();
  const refused = await read(alice.agent);
  expect([refused.status, refused.refusal]).toEqual([403, "connection_required"]);
  expect(refused.json.message).toContain(linkIn(refused));
  expect(await gateway.takeAsked()).not.toContain("control accountToken");
  expect(world.upstream.received).toEqual([]);

  provider.loginAs = alice.login;
  expect((await connectAt(alice.browser, linkIn(refused))).status).toBe(303);
  const reply = await read(alice.agent);
  expect(world.calls).toEqual([`${alice.login} /issues`]);
  expect(reply.text).not.toContain(provider.issued.at(-1).body.access_token);
  expect(await alice.receipt(reply.receiptId)).toMatchObject({
    requester: alice.agent.id,
    on_behalf_of: alice.id,
  });

  await gateway.takeAsked();
  await read(alice.agent);
  expect(
    (await gateway.takeAsked()).filter((asked) => /^control (?!grantLease|recordCheck)/.test(asked)),
  ).toEqual([]);
});

test("two people's agents, calling at once, each reach the upstream as their own person", async () => {
  const people = [world.alice, await world.newPerson()];
  for (const person of people) await world.connect(person);
  const turns = Array.from({ length: 20 }, (_, index) => people[index % 2]);
  const replies = await Promise.all(turns.map(({ agent }) => read(agent)));
  expect(replies.map(({ json }) => json.login)).toEqual(turns.map(({ login }) => login));
});

test("only the owner, signed in, can use the link or finish it", async () => {
  const { alice, gateway, provider } = world;
  const bob = await world.newPerson();
  await edit(bob, { roles: ["admin"] });
  const link = linkIn(await read(alice.agent));
  expect((await consoleClient(gateway).get(consolePath(link))).status).toBe(401);
  expect((await bob.browser.get(consolePath(link))).status).toBe(403);
  const [, target] = /name="target" value="([^"]+)"/.exec((await alice.browser.get(consolePath(link))).text);
  const fields = { agent: alice.agent.id, upstream: "tracker", target };
  expect((await bob.browser.post("/accounts/connect", fields)).status).toBe(403);
  const { id: account } = await world.connect(bob);
  expect((await bob.browser.post("/accounts/connect", { ...fields, account })).status).toBe(403);
  expect((await alice.browser.post("/accounts/connect", { ...fields, account })).status).toBe(409);

  provider.loginAs = alice.login;
  const back = consolePath((await authorize(authorizeUrlOf(await consent(alice.browser, link)))).href);
  expect((await consoleClient(gateway).get(back)).status).toBe(401);
  expect((await bob.browser.get(back)).status).toBe(400);
  expect((await alice.browser.get(back.replace("/tracker?", "/plain?"))).status).toBe(400);
  expect((await read(alice.agent)).refusal).toBe("connection_required");

  const twice = await Promise.all([alice.browser.get(back), alice.browser.get(back)]);
  expect(twice.map(({ status }) => status).sort()).toEqual([303, 400]);
  expect((await read(alice.agent)).json.login).toBe(alice.login);
});

test.each([
  ["a made-up state", (url) => url.searchParams.set("state", "made-up"), 400],
  ["no code", (url) => url.searchParams.delete("code"), 400],
  ["two codes", (url) => url.searchParams.append("code", "other"), 400],
  ["a wrong code", (url) => url.searchParams.set("code", "wrong"), 503],
  ["an error", (url) => url.searchParams.set("error", "<b>access_denied"), 403],
  ["a change of policy meanwhile", () => world.gateway.setPolicy(world.policy({ scope: "admin" })), 409],
  ["a new owner meanwhile", () => edit(world.alice.agent, { owner: world.approver.id }), 403],
])("an answer with %s connects nothing", async (_, alter, status) => {
  const { alice, provider } = world;
  provider.loginAs = alice.login;
  const back = await authorize(authorizeUrlOf(await consent(alice.browser, linkIn(await read(alice.agent)))));
  await alter(back);
  const reply = await alice.browser.get(consolePath(back.href));
  expect([reply.status, reply.text.includes("<b>")]).toEqual([status, false]);
  expect((await alice.must("GET", "/accounts")).items).toEqual([]);
});

test("a person's unfinished attempts do not pile up", async () => {
  const link = linkIn(await read(world.alice.agent));
  for (let count = 0; count < 12; count++) await consent(world.alice.browser, link);
  expect((await world.vault()).filter(({ id }) => id.startsWith(`flow ${world.alice.id} `))).toHaveLength(10);
});

test("each agent needs its own consent, which can be withdrawn alone", async () => {
  const { alice, gateway } = world;
  const { id } = await world.connect(alice);
  const second = await gateway.agent([], { owner: alice.id });
  const refused = await read(second);
  expect(refused.refusal).toBe("connection_required");
  expect((await consent(alice.browser, linkIn(refused), "Allow")).status).toBe(303);
  expect((await read(second)).json.login).toBe(alice.login);

  await alice.must("DELETE", `/accounts/${id}?agent=${second.id}`);
  expect((await read(second)).refusal).toBe("connection_required");
  expect((await read(alice.agent)).status).toBe(200);
  expect(world.upstream.received).toHaveLength(2);
});

test("an agent with no owner is told so", async () => {
  const reply = await read(await world.gateway.agent([]));
  expect([reply.refusal, reply.json.detail]).toEqual([
    "connection_required",
    expect.stringContaining("no active owner"),
  ]);
});

test("a new owner ends the consent, for good, and their own account is not used unasked", async () => {
  const { alice } = world;
  const bob = await world.newPerson();
  await world.connect(alice);
  await world.connect(bob);
  expect((await read(alice.agent)).status).toBe(200);
  await edit(alice.agent, { owner: bob.id });
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  await edit(alice.agent, { owner: alice.id });
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  expect(world.upstream.received).toHaveLength(1);
});

test.each([
  ["URL", () => ({ url: `${world.upstream.url}/moved` })],
  ["token endpoint", () => ({ token_url: `${world.upstream.url}/token` })],
])("a new %s ends the consent, for good, and deletes the tokens", async (_, change) => {
  const { alice, gateway } = world;
  await world.connect(alice);
  await read(alice.agent);
  await gateway.setPolicy(world.policy(change()));
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  await gateway.setPolicy(world.policy());
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  expect([world.upstream.received.length, await world.grants()]).toEqual([1, 0]);
});

test("an account outlasts a change of rules, and its upstream's new name", async () => {
  const { alice, gateway } = world;
  await world.connect(alice);
  await gateway.setPolicy(world.policy({ name: "issues", more: "visibility: involved" }));
  expect((await read(alice.agent, "issues")).json.login).toBe(alice.login);
});

test("a look-up uses the owner's account too", async () => {
  const { alice } = world;
  const label = () => alice.agent.send("/proxy/tracker/issues/1/label", { json: {} });
  expect((await label()).json.error).toMatchObject({
    code: "connection_required",
    connect_url: expect.any(String),
  });
  await world.connect(alice);
  expect((await label()).status).toBe(200);
  await world.provider.revoke(alice.login);
  expect((await label()).refusal).toBe("connection_required");
  expect(world.calls).toEqual([`${alice.login} /issues`, `${alice.login} /issues/1/label`]);
});

test("nobody is asked to approve a call that has no account, and an approver is told whose it uses", async () => {
  const { alice, gateway } = world;
  expect((await close(alice.agent)).refusal).toBe("connection_required");
  expect((await alice.agent.must("GET", "/actions")).items).toEqual([]);
  await world.connect(alice);
  const bob = await world.newPerson();
  await gateway.admin.must("PATCH", `/principals/${bob.id}`, { roles: ["approver"] });
  const page = await bob.browser.get(`/actions/${(await close(alice.agent)).json.error.action_id}`);
  expect(page.text.replace(/<[^>]+>/g, "")).toContain(`It runs with the account of ${alice.id} at tracker`);
});

test("people see and end their own accounts, and security anyone's", async () => {
  const { alice, gateway } = world;
  const [bob, security, auditor] = [
    await world.newPerson(),
    await gateway.person(["security"]),
    await gateway.person(["auditor"]),
  ];
  const { id } = await world.connect(alice);
  await read(alice.agent);
  expect((await countersign(["accounts"], { gateway, as: alice })).stdout).toContain(id);
  expect((await alice.browser.get("/accounts")).text).toContain(`/accounts/${id}/end`);
  expect((await auditor.must("GET", `/accounts?person=${alice.id}`)).items).toMatchObject([
    { id, person: alice.id, status: "connected", agents: [alice.agent.id], scope: "openid issues" },
  ]);
  expect((await bob.must("GET", "/accounts")).items).toEqual([]);
  expect((await bob.api("GET", `/accounts?person=${alice.id}`)).status).toBe(403);
  expect((await bob.browser.get(`/principals/${alice.id}`)).text).not.toContain("Accounts at upstreams");
  for (const other of [bob, auditor]) expect((await other.api("DELETE", `/accounts/${id}`)).status).toBe(404);
  expect((await alice.agent.api("DELETE", `/accounts/${id}`)).status).toBe(403);

  expect((await countersign(["accounts", "disconnect", id], { gateway, as: security })).code).toBe(0);
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  const again = await world.connect(alice);
  expect((await alice.browser.post(`/accounts/${again.id}/end`)).status).toBe(303);
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  expect(world.upstream.received).toHaveLength(1);
});

test.each([
  [{ token_url: undefined }, "credential.token_url"],
  [{ client_id: undefined }, "credential.client_id"],
  [{ authorize_url: "http://example.com/auth" }, "must use https"],
])("a credential with %o does not load", async (change, problem) => {
  await expect(world.gateway.setPolicy(world.policy(change))).rejects.toThrow(problem);
});
