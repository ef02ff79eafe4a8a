import { expect, test } from "vitest";
import { DAY, HOUR, SECOND } from "../../../src/kernel/model/time.ts";
import { countersign } from "../../support/cli.ts";
import { CLIENT_SECRET } from "./provider.ts";
import { close, read, useTracker } from "./world.ts";

const world = useTracker();

async function approved(call) {
  const waiting = await call();
  expect(waiting.status).toBe(428);
  expect((await world.approver.approve(waiting.json.error.action_id)).status).toBe(200);
  return waiting.json.error.action_id;
}

test("calls that meet an expired token together cause one refresh, and a rotated token outlasts a crash", async () => {
  const { alice, gateway, provider } = world;
  await world.connect(alice);
  await gateway.advanceClock(HOUR);
  const before = provider.refreshes();
  const replies = await Promise.all(Array.from({ length: 20 }, () => read(alice.agent)));
  expect(replies.map(({ json }) => json.login)).toEqual(Array(20).fill(alice.login));
  expect(provider.refreshes() - before).toBe(1);

  await gateway.restart();
  await gateway.advanceClock(3 * HOUR);
  expect((await read(alice.agent)).json.login).toBe(alice.login);
  expect(provider.refreshes() - before).toBe(2);
});

test("an access token that ends early is renewed once, and the calls are told to try again", async () => {
  const { alice, provider } = world;
  await world.connect(alice);
  await read(alice.agent);
  await provider.revoke(alice.login, { grants: false });
  const before = provider.refreshes();
  const replies = await Promise.all(Array.from({ length: 10 }, () => read(alice.agent)));
  const failed = replies.filter(({ status }) => status !== 200);
  expect(new Set(failed.map(({ status, headers }) => `${status} ${headers["x-should-retry"]}`))).toEqual(
    new Set(["503 true"]),
  );
  expect((await read(alice.agent)).status).toBe(200);
  expect(provider.refreshes() - before).toBe(1);
});

test("an upstream that turns down every token gets three refreshes, and the account stays", async () => {
  const { alice, provider, upstream } = world;
  await world.connect(alice);
  upstream.respond = (_, response) => response.writeHead(401).end();
  const refusals = [];
  const before = provider.refreshes();
  for (let count = 0; count < 5; count++) refusals.push((await read(alice.agent)).refusal);
  expect(refusals).toEqual([...Array(3).fill("unavailable"), ...Array(2).fill("connection_required")]);
  expect(provider.refreshes() - before).toBe(3);
  upstream.reset();
  expect((await read(alice.agent)).status).toBe(200);
});

test("an ordinary 403 is the upstream's own answer", async () => {
  await world.connect(world.alice);
  world.upstream.respond = (_, response) => response.writeHead(403).end("Not yours.");
  expect(await read(world.alice.agent)).toMatchObject({
    status: 403,
    text: "Not yours.",
    refusal: undefined,
  });
});

test.each([
  [500, { error: "invalid_grant" }, "unavailable"],
  [401, { error: "invalid_client" }, "unavailable"],
  [302, {}, "unavailable"],
  [200, { access_token: "x".repeat(200_000) }, "unavailable"],
  [200, { error: "bad_refresh_token" }, "connection_required"],
])(
  "a token endpoint's %i (case %#) ends the account only if it says that the grant has ended",
  async (status, body, refusal) => {
    const { alice, gateway, provider } = world;
    await world.connect(alice);
    await gateway.advanceClock(HOUR);
    provider.beforeToken = (response) =>
      response.writeHead(status, { location: world.upstream.url }).end(JSON.stringify(body));
    expect((await read(alice.agent)).refusal).toBe(refusal);
    expect(world.upstream.received).toEqual([]);
    provider.beforeToken = null;
    await gateway.advanceClock(6 * SECOND);
    expect((await read(alice.agent)).status).toBe(refusal === "unavailable" ? 200 : 403);
  },
);

test("a revoked account asks to connect again, and its approval is still there afterwards", async () => {
  const { alice, provider } = world;
  const { id } = await world.connect(alice);
  const action = await approved(() => close(alice.agent));
  await provider.revoke(alice.login);
  for (let count = 0; count < 7; count++) {
    const refused = await close(alice.agent);
    expect(refused.json.error).toMatchObject({
      code: "connection_required",
      connect_url: expect.any(String),
    });
    expect(refused.json.message).toMatch(/^NOT EXECUTED/);
  }
  expect(world.upstream.received).toHaveLength(1);
  expect((await alice.must("GET", "/accounts")).items).toMatchObject([{ status: "lapsed" }]);

  expect(await world.connect(alice)).toMatchObject({ id, status: "connected" });
  const ran = await close(alice.agent);
  expect(await alice.receipt(ran.receiptId)).toMatchObject({ action_id: action, on_behalf_of: alice.id });
  expect(world.calls).toEqual([`${alice.login} /issues/1/close`]);
});

test.each([
  ["another account of the same person", ({ alice }) => world.connect(alice, { login: "other-login" })],
  [
    "a new owner's account",
    async ({ alice, gateway }) => {
      const bob = await world.newPerson();
      await gateway.admin.must("PATCH", `/principals/${alice.agent.id}`, { owner: bob.id });
      await world.connect(bob, { agent: alice.agent });
    },
  ],
])("an approval does not run with %s", async (_, change) => {
  const { alice } = world;
  await world.connect(alice);
  const [first, second] = [
    await approved(() => close(alice.agent)),
    await approved(() => close(alice.agent, 2)),
  ];
  const { token } = await alice.agent.action(second);
  await change(world);
  expect((await alice.agent.api("POST", `/actions/${second}/execute`)).refusal).toBe("token_void");
  const headers = { "countersign-token": token };
  expect((await alice.agent.send("/proxy/tracker/issues/2/close", { json: {}, headers })).refusal).toBe(
    "token_void",
  );
  expect(await approved(() => close(alice.agent))).not.toBe(first);
  expect(world.calls).toEqual([]);
  expect((await close(alice.agent)).status).toBe(200);
});

test("a standing grant holds only for the account that it was given for", async () => {
  const { alice, approver } = world;
  await world.connect(alice);
  const id = (await close(alice.agent)).json.error.action_id;
  const { action_hash } = await approver.action(id);
  await approver.must("POST", `/actions/${id}/approve`, { action_hash, standing: { calls: 9, for: "1h" } });
  const another = (note) => alice.agent.send("/proxy/tracker/issues/1/close", { json: { note } });
  expect((await another(1)).status).toBe(200);
  await world.connect(alice, { login: "other-login" });
  expect((await another(2)).status).toBe(428);
  expect(world.calls).toEqual([`${alice.login} /issues/1/close`]);
});

test("where the upstream does not say whose account it is, connecting again needs a new approval; userinfo_url says it", async () => {
  const { alice, gateway } = world;
  const call = () => alice.agent.send("/proxy/plain/close", { json: {} });
  const reconnected = async () => {
    await world.connect(alice, { upstream: "plain" });
    await approved(call);
    const { name } = await world.connect(alice, { upstream: "plain" });
    return [name, (await call()).status];
  };
  expect(await reconnected()).toEqual([null, 428]);
  world.upstream.respond = (_, response) => response.end('{"id":583231,"login":"octo"}');
  await gateway.setPolicy(world.policy({ userinfo_url: `${world.upstream.url}/user` }));
  expect(await reconnected()).toEqual(["octo", 200]);
});

test("an account that is ended during its refresh stays ended", async () => {
  const { alice, gateway, provider } = world;
  const { id } = await world.connect(alice);
  const before = await world.grants();
  await gateway.advanceClock(HOUR);
  provider.beforeToken = () => alice.must("DELETE", `/accounts/${id}`).then(() => false);
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  expect([world.upstream.received, await world.grants()]).toEqual([[], before - 1]);
});

test("deactivating a person deletes their tokens, and their agent can no longer act as them", async () => {
  const { alice, gateway } = world;
  await world.connect(alice);
  await read(alice.agent);
  const before = await world.grants();
  await gateway.admin.must("DELETE", `/principals/${alice.id}`);
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  expect([world.upstream.received.length, await world.grants()]).toEqual([1, before - 1]);
});

test("erasing an account deletes its tokens", async () => {
  const { alice, gateway } = world;
  const { id } = await world.connect(alice);
  const before = await world.grants();
  const erased = await gateway.admin.must("POST", "/ledger/erasures", { id, reason: "Request 12" });
  expect((await gateway.admin.receipt(erased.receipt_id)).details).toMatchObject({
    account: id,
    reason: "Request 12",
  });
  expect((await read(alice.agent)).refusal).toBe("connection_required");
  expect([erased.complete, await world.grants()]).toEqual([true, before - 1]);
});

test("no token is readable in Control's tables, the ledger or the log", async () => {
  const { alice, gateway, provider } = world;
  await world.connect(alice);
  await read(alice.agent);
  const tables = await gateway.runSql(
    "control",
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'",
  );
  const rows = await Promise.all(
    tables.map(({ name }) => gateway.runSql("control", `SELECT * FROM "${name}"`)),
  );
  const decoded = (await world.vault()).map(({ sealed }) => Buffer.from(sealed, "base64").toString("latin1"));
  const everything = JSON.stringify([rows, decoded, gateway.logs, (await gateway.ledger()).text]);
  expect(everything).toContain("gate.account.connect");
  const secrets = provider.issued.flatMap(({ body }) => [body.access_token, body.refresh_token]);
  expect([...secrets, CLIENT_SECRET].filter((secret) => everything.includes(secret))).toEqual([]);
});

test("tokens that go unused for 90 days are deleted", async () => {
  const { alice, gateway } = world;
  await world.connect(alice);
  await gateway.advanceClock(91 * DAY);
  await gateway.runAlarm("control");
  expect(await world.grants()).toBe(0);
  expect((await alice.must("GET", "/accounts")).items).toMatchObject([{ status: "lapsed" }]);
});

test("tokens move to a new MAC key, so the old one can be retired", async () => {
  const { alice, gateway } = world;
  const secrets = (...args) => countersign(["secrets", ...args, "--dir", gateway.dir], { gateway });
  await world.connect(alice);
  expect((await secrets("rotate", "mac")).code).toBe(0);
  await gateway.restart();
  const { key } = await gateway.admin.must("POST", `/principals/${alice.agent.id}/keys`);
  await gateway.runAlarm("control");
  expect((await secrets("retire-mac", "--force")).code).toBe(0);
  await gateway.restart();
  const reply = await alice.agent.send("/proxy/tracker/issues", {
    headers: { authorization: `Bearer ${key}` },
  });
  expect(reply.json.login).toBe(alice.login);
});
