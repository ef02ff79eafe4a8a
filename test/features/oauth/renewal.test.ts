// An approval ends with the key that asked for it or gave it. Signing in again is no reason for that.
import { expect, test } from "vitest";
import { useShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { callerOf } from "../../support/caller.ts";
import { signIn } from "../../support/passkey.ts";
import {
  callTool,
  connectHost,
  engineer,
  errorOf,
  HOSTS,
  hostsPolicy,
  outcomeOf,
  postForm,
  startFlow,
} from "./support.ts";

const HOUR = 3_600_000;
const CLI = {
  client_id: "countersign-cli",
  redirect_uri: "http://127.0.0.1:4100/countersign-login",
  resource: undefined,
};
const LARGE = { name: "issue_credit", args: { customer: "c_1", cents: 6000 } };

const world = useShop((url) =>
  hostsPolicy(url, HOSTS.replace("7d", "1h")).replace(
    "decision: REQUIRE_APPROVAL",
    "decision: REQUIRE_APPROVAL, standing: { calls: 5, for: 7d }",
  ),
);

async function logIn(person) {
  const flow = await startFlow(world.gateway, person, CLI);
  const { json } = await flow.redeem((await flow.answer()).code);
  return callerOf(world.gateway, { id: person.id, key: json.access_token });
}

const logOut = ({ key }) => postForm(world.gateway, "revoke", { ...CLI, token: key });

async function giveGrant(approver, token) {
  const id = (await callTool(world.gateway, token, LARGE)).headers["countersign-action"];
  const { action_hash } = await approver.action(id);
  await approver.must("POST", `/actions/${id}/approve`, { action_hash, standing: { calls: 5, for: "7d" } });
}

async function keysOf(id) {
  const { items } = await world.gateway.admin.must("GET", "/principals?limit=1000");
  return items.find((one) => one.id === id).keys;
}

test("a grant given from the command line outlasts logout and the next login, and not the key's revocation", async () => {
  const { gateway, agent } = world;
  const person = await engineer(gateway, ["approver"]);
  const first = await logIn(person);
  await giveGrant(first, agent.key);
  expect((await logOut(first)).status).toBe(200);
  expect((await first.api("GET", "/grants")).status).toBe(401);
  expect(await outcomeOf(gateway, agent.key, LARGE)).toBe("ran");

  const second = await logIn(person);
  expect([(await first.api("GET", "/grants")).status, (await logOut(first)).status]).toEqual([401, 200]);
  expect((await second.api("GET", "/grants")).status).toBe(200);
  expect(await outcomeOf(gateway, agent.key, LARGE)).toBe("ran");

  const [, key, ...others] = await keysOf(person.id);
  expect(others).toEqual([]);
  await gateway.admin.must("DELETE", `/principals/${person.id}/keys/${key.id}`);
  expect(await outcomeOf(gateway, agent.key, LARGE)).toBe("approval_pending");
  expect(world.shop.ran).toHaveLength(2);
});

test("a grant outlasts the next day's login", async () => {
  const { gateway, agent } = world;
  const person = await engineer(gateway, ["approver"]);
  await giveGrant(await logIn(person), agent.key);
  await gateway.advanceClock(13 * HOUR);
  await logIn({ ...person, ui: await signIn(gateway, person) });
  expect(await outcomeOf(gateway, agent.key, LARGE)).toBe("ran");
});

test("a host that reauthenticates keeps its agent's grant, and its expired tokens stay dead", async () => {
  const { gateway, approver } = world;
  const person = await engineer(gateway);
  const before = await connectHost(gateway, person);
  await giveGrant(approver, before.access_token);
  await gateway.advanceClock(2 * HOUR);
  const after = await connectHost(gateway, person, { client_id: before.client_id });
  expect(await outcomeOf(gateway, after.access_token, LARGE)).toBe("ran");
  expect(await outcomeOf(gateway, before.access_token)).toBe("unknown_caller");
  expect(errorOf(await before.refresh(before.refresh_token))).toBe("400 invalid_grant");
  expect([(await keysOf(after.agent)).length, world.shop.ran.length]).toEqual([1, 1]);
});

// Last, since it leaves the gateway without the admin that the others use.
test("the last admin can log out of their only key", async () => {
  const { gateway } = world;
  const person = await engineer(gateway, ["admin"]);
  const [issued] = await keysOf(person.id);
  const cli = await logIn(person);
  await cli.must("DELETE", `/principals/${person.id}/keys/${issued.id}`);
  await cli.must("DELETE", `/principals/${gateway.admin.id}`);
  expect((await logOut(cli)).status).toBe(200);
  expect((await cli.api("POST", "/kills", { scope: "all", reason: "Test" })).status).toBe(401);
});
