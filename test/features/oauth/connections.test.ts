import { expect, onTestFinished, test } from "vitest";
import { underKill } from "../../kernel/protocols/mcp/support/clients.ts";
import { shopPolicy, useShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { callerOf } from "../../support/caller.ts";
import {
  callTool,
  connectHost,
  engineer,
  errorOf,
  HOSTS,
  outcomeOf,
  postForm,
  register,
  startFlow,
} from "./support.ts";

const TAINT = `  - { id: tainted, operations: [shop.issue_credit], when: "amount == 1 && size(memory.seen) > 0", decision: BLOCK }`;
const policy = (url, block = HOSTS) =>
  shopPolicy(url, TAINT).replace(
    "target: body.customer }",
    `target: body.customer, remember: { seen: '["one"]' } }`,
  ) + block;

const world = useShop(policy);
const outcome = (host, options) => outcomeOf(world.gateway, host.access_token, options);
const named = async (client_name) => ({
  client_id: (await register(world.gateway, { client_name })).json.client_id,
});

async function connected(roles) {
  const person = await engineer(world.gateway, roles);
  const host = await connectHost(world.gateway, person);
  expect(await outcome(host)).toBe("ran");
  return { person, host };
}

function usePolicy(block) {
  onTestFinished(() => world.gateway.setPolicy(policy(world.shop.url)));
  return world.gateway.setPolicy(policy(world.shop.url, block));
}

test("a host that registers again, on another port, resumes its agent; another host or person gets a new one", async () => {
  const { gateway } = world;
  const { person, host } = await connected();
  const redirect_uri = "http://127.0.0.1:4999/callback";
  const { client_id } = (await register(gateway, { redirect_uris: [redirect_uri] })).json;
  expect((await connectHost(gateway, person, { client_id, redirect_uri })).agent).toBe(host.agent);
  const others = [await connectHost(gateway, person, await named("Other")), (await connected()).host];
  expect(new Set([host, ...others].map(({ agent }) => agent)).size).toBe(3);
  const { receiptId } = await callTool(gateway, host.access_token);
  expect((await gateway.admin.receipt(receiptId)).requester).toBe(host.agent);
});

test("a new host sheds no budget", async () => {
  const { person, host } = await connected();
  const credit = { name: "issue_credit", args: { customer: "c_1", cents: 5000 } };
  for (let count = 0; count < 4; count++) expect(await outcome(host, credit)).toBe("ran");
  expect(await outcome(await connectHost(world.gateway, person, await named("Other")), credit)).toBe(
    "budget_exceeded",
  );
  expect(world.shop.ran.filter((one) => one.startsWith("credit"))).toHaveLength(4);
  expect((await person.ui.get("/budgets")).text).toContain(
    `/principals/${person.id}">The hosts of ${person.id}<`,
  );
});

test("a new host sheds no denial and no memory, and a colleague's has neither", async () => {
  const { gateway, approver } = world;
  const { person, host } = await connected();
  const large = { name: "issue_credit", args: { customer: "c_1", cents: 9000 } };
  const actionId = (await callTool(gateway, host.access_token, large)).headers["countersign-action"];
  await approver.deny(actionId, "No.");
  const small = { name: "issue_credit", args: { customer: "c_1", cents: 1 } };
  const outcomes = async (one) => [await outcome(one, large), await outcome(one, small)];
  expect(await outcomes(await connectHost(gateway, person, await named("Other")))).toEqual([
    "approval_denied",
    "policy_blocked",
  ]);
  expect(await outcomes(await connectHost(gateway, await engineer(gateway)))).toEqual([
    "approval_pending",
    "ran",
  ]);
});

test("an agent has its person's roles as they stand at each call", async () => {
  const { person, host } = await connected();
  const deleting = { name: "delete_customer", args: {} };
  const seen = [];
  for (const roles of [["support", "manager"], ["support"], ["manager"], ["support", "manager"]]) {
    await world.gateway.admin.must("PATCH", `/principals/${person.id}`, { roles });
    seen.push(await outcome(host, deleting));
  }
  expect(seen).toEqual(["ran", "policy_blocked", "unknown_caller", "ran"]);
  expect(world.shop.ran).toEqual(["lookup c_1", "delete", "delete"]);
});

test("a token cannot approve or administer, though its person can", async () => {
  const { gateway } = world;
  const { person, host } = await connected(["support", "approver", "admin"]);
  const large = { name: "issue_credit", args: { customer: "c_1", cents: 9000 } };
  const actionId = (await callTool(gateway, world.agent.key, large)).headers["countersign-action"];
  const asToken = callerOf(gateway, { id: person.id, key: host.access_token });
  for (const [path, body] of [
    [`/actions/${actionId}/approve`, {}],
    ["/kills", { scope: "all", reason: "Test" }],
    ["/principals", { id: "made", kind: "agent", roles: [] }],
    [`/principals/${person.id}/keys`, {}],
  ])
    expect([path, (await asToken.api("POST", path, body)).status]).toEqual([path, 401]);
  expect(await outcomeOf(gateway, world.agent.key, large)).toBe("approval_pending");
  await person.approve(actionId);
  expect(await outcomeOf(gateway, world.agent.key, large)).toBe("ran");
});

test.each([
  ["its person ends it", ({ person, host }) => person.must("DELETE", `/connections/${host.id}`)],
  ["an admin ends it", ({ host }) => world.gateway.admin.must("DELETE", `/connections/${host.id}`)],
  [
    "its host revokes it",
    ({ host }) => postForm(world.gateway, "revoke", { client_id: host.client_id, token: host.refresh_token }),
  ],
  [
    "its person is deactivated",
    ({ person }) => world.gateway.admin.must("DELETE", `/principals/${person.id}`),
  ],
  ["its agent is deactivated", ({ host }) => world.gateway.admin.must("DELETE", `/principals/${host.agent}`)],
  ["the policy drops sign_in", () => usePolicy("")],
  ["the policy names other roles", () => usePolicy(HOSTS.replace("support", "finance"))],
  ["the policy shortens reauthenticate", () => usePolicy(HOSTS.replace("7d", "1ms"))],
])("once %s, a connection can neither call nor refresh", async (_, end) => {
  const { person, host } = await connected();
  await end({ person, host });
  expect((await callTool(world.gateway, host.access_token)).status).toBe(401);
  expect(errorOf(await host.refresh(host.refresh_token))).toBe("400 invalid_grant");
  expect(world.shop.ran).toHaveLength(1);
});

test.each([
  ["runs while its person may connect a host", () => {}, "executed", ["credit 9000"]],
  [
    "does not run once its person may connect no host",
    () => usePolicy(HOSTS.replace("support", "finance")),
    "cancelled",
    [],
  ],
])("a call that runs on approval %s", async (_, change, status, ran) => {
  const { gateway, approver } = world;
  const host = await connectHost(gateway, await engineer(gateway), { resource: `${gateway.url}/proxy/auto` });
  const large = { path: "/proxy/auto", name: "issue_credit", args: { customer: "c_1", cents: 9000 } };
  const id = (await callTool(gateway, host.access_token, large)).headers["countersign-action"];
  await change();
  await approver.approve(id);
  await expect.poll(async () => [(await approver.action(id)).status, world.shop.ran]).toEqual([status, ran]);
});

test("ending one connection leaves the others, and nobody sees or ends a colleague's", async () => {
  const { person, host } = await connected();
  const second = await connectHost(world.gateway, person);
  const colleague = await world.gateway.person(["support"]);
  expect((await colleague.api("DELETE", `/connections/${host.id}`)).status).toBe(404);
  expect((await colleague.api("GET", `/connections?person=${person.id}`)).status).toBe(403);
  await person.must("DELETE", `/connections/${second.id}`);
  expect([await outcome(host), await outcome(second)]).toEqual(["ran", "unknown_caller"]);
  const { items } = await world.gateway.admin.must("GET", `/connections?person=${person.id}`);
  expect(items).toMatchObject([{ id: host.id, host: "Editor" }]);
  const { receipts } = await world.gateway.ledger();
  const about = receipts.filter(({ details }) => details?.key_id === second.id);
  expect(about.map(({ operation, requester }) => [operation, requester])).toEqual([
    ["gate.connection.open", person.id],
    ["gate.connection.end", person.id],
  ]);
});

test("under a kill of their agent a person connects no other, even with a code from before it", async () => {
  const { gateway } = world;
  const { person, host } = await connected();
  const other = await startFlow(gateway, person, await named("Other"));
  const { code } = await other.answer();
  await underKill(gateway, { scope: `agent:${host.agent}` }, async () => {
    expect(await outcome(host)).toBe("killed");
    expect(await other.page()).toMatchObject({ status: 403, text: expect.stringContaining("A kill covers") });
    expect(errorOf(await other.redeem(code))).toBe("400 invalid_grant");
    expect(await outcome(await connectHost(gateway, person))).toBe("killed");
  });
  expect(world.shop.ran).toHaveLength(1);
  expect((await other.redeem(code)).status).toBe(200);
});

test("an admin cannot issue a key for a connected agent", async () => {
  const { host } = await connected();
  const { refusal } = await world.gateway.admin.api("POST", `/principals/${host.agent}/keys`, {});
  expect(refusal).toBe("conflict");
});

test("a code is worth nothing once its person is deactivated", async () => {
  const person = await engineer(world.gateway);
  const flow = await startFlow(world.gateway, person);
  const { code } = await flow.answer();
  await world.gateway.admin.must("DELETE", `/principals/${person.id}`);
  expect(errorOf(await flow.redeem(code))).toBe("400 invalid_grant");
});

test("a person has at most 20 hosts, and a host's 33rd connection ends its oldest", async () => {
  const { gateway } = world;
  const { person, host } = await connected();
  for (let count = 1; count < 20; count++) await connectHost(gateway, person, await named(`Host ${count}`));
  expect((await (await startFlow(gateway, person, await named("One more"))).page()).status).toBe(409);
  for (let count = 1; count < 32; count++) await connectHost(gateway, person);
  expect(await outcome(host)).toBe("ran");
  expect([await outcome(await connectHost(gateway, person)), await outcome(host)]).toEqual([
    "ran",
    "unknown_caller",
  ]);
});
