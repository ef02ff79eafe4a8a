import { expect, test } from "vitest";
import { signIn } from "../support/passkey.ts";
import { paymentsPolicy, refund, usePayments } from "../support/payments.ts";

const policy = (url, more) =>
  paymentsPolicy(url, {
    more,
    rules:
      "  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { owner: only } }",
  });
const world = usePayments(policy);
const edit = ({ id }, changes, by = world.gateway.admin) => by.api("PATCH", `/principals/${id}`, changes);
const close = (agent) => agent.send("/proxy/pay/v1/accounts/a_1", { method: "DELETE" });

test("an agent's next call is judged by its new roles", async () => {
  expect((await refund(world.agent, 1)).status).toBe(200);
  const edited = await edit(world.agent, { roles: ["support", "intern"] });
  expect(edited.json).toMatchObject({ id: world.agent.id, roles: ["support", "intern"] });
  expect((await refund(world.agent, 2)).refusal).toBe("policy_blocked");
  expect((await world.gateway.admin.receipt(edited.receiptId)).details).toMatchObject({
    previous_roles: ["support"],
  });
  expect(world.upstream.received).toHaveLength(1);
});

test("an unspent approval is void once its role is lost, even if the role comes back", async () => {
  const approver = await world.gateway.person(["finance", "other"]);
  const approved = async (amount) =>
    approver.approve((await refund(world.agent, amount)).json.error.action_id);
  await approved(9000);
  await approved(9001);

  await edit(approver, { roles: ["finance"] });
  expect((await refund(world.agent, 9000)).status).toBe(200);
  await edit(approver, { roles: [] });
  await edit(approver, { roles: ["finance"] });
  expect((await refund(world.agent, 9001)).status).toBe(428);
  expect(world.upstream.received).toHaveLength(1);

  await approved(9001);
  expect((await refund(world.agent, 9001)).status).toBe(200);
});

test("owner: only asks the owner alone, and a former owner's approval no longer counts", async () => {
  const [owner, heir] = [await world.gateway.person([]), await world.gateway.person(["approver"])];
  const agent = await world.gateway.agent(["support"], { owner: owner.id });
  const id = (await close(agent)).json.error.action_id;
  expect([(await heir.approve(id)).status, (await heir.deny(id)).status]).toEqual([403, 403]);
  expect((await owner.approve(id)).json.status).toBe("approved");

  await edit(agent, { owner: heir.id });
  const again = await close(agent);
  expect([again.status, world.upstream.received]).toEqual([428, []]);
  await heir.approve(again.json.error.action_id);
  expect((await close(agent)).status).toBe(200);
});

test("an edit that makes no sense is refused with its cause", async () => {
  const person = await world.gateway.person([], { email: "taken@example.com" });
  const cases = [
    [world.agent, {}, "needs roles, owner or email"],
    [world.agent, { owner: "nobody" }, "no active person"],
    [world.agent, { email: "a@example.com" }, "Only a person"],
    [world.agent, { kind: "person" }, "kind"],
    [person, { owner: world.finance.id }, "Only an agent"],
    [world.finance, { email: "Taken@example.com" }, "Another person"],
    [{ id: "admin" }, { roles: [] }, "last admin"],
    [{ id: "nobody" }, { roles: [] }, "no principal"],
  ];
  for (const [principal, changes, cause] of cases)
    expect((await edit(principal, changes)).json.detail).toContain(cause);
  expect((await edit(person, { roles: ["admin"] }, person)).status).toBe(403);
  expect((await edit(person, { email: null })).json).not.toHaveProperty("email");
});

test("a leaver's agents are listed as orphaned, and stop with ?agents=true", async () => {
  const { admin } = world.gateway;
  const owner = await world.gateway.person([]);
  const agent = await world.gateway.agent(["support"], { owner: owner.id });
  expect(await admin.must("DELETE", `/principals/${owner.id}`)).toMatchObject({
    stopped: [],
    orphaned: [agent.id],
  });
  expect((await admin.must("GET", "/principals")).items.filter(({ orphaned }) => orphaned)).toMatchObject([
    { id: agent.id },
  ]);
  expect((await refund(agent, 1)).status).toBe(200);

  expect(await admin.must("DELETE", `/principals/${owner.id}?agents=true`)).toMatchObject({
    stopped: [agent.id],
    orphaned: [],
  });
  expect((await refund(agent, 2)).refusal).toBe("inactive_caller");
  expect(world.upstream.received).toHaveLength(1);
});

test("an admin edits a principal in the console, where a slip or an outdated form changes nothing", async () => {
  const { gateway, agent } = world;
  const [admin, owner] = [await signIn(gateway, gateway.admin), await gateway.person([])];
  const path = `/principals/${agent.id}/edit`;
  const [, escaped] = /name="shown" value="([^"]*)"/.exec((await admin.get(path)).text);
  const save = (fields) => admin.post(path, { shown: escaped.replaceAll("&quot;", '"'), ...fields });
  expect((await save({ roles: "suport" })).text).toContain("The nearest is");
  expect((await save({ roles: "support", owner: "nobody" })).status).toBe(400);
  expect((await (await signIn(gateway, owner)).post(path, { shown: "", roles: "intern" })).status).toBe(403);
  expect((await refund(agent, 1)).status).toBe(200);

  expect((await save({ roles: "support, intern", owner: owner.id })).status).toBe(303);
  expect((await save({ roles: "support" })).status).toBe(409);
  expect((await refund(agent, 2)).refusal).toBe("policy_blocked");

  await admin.post(`/principals/${owner.id}/deactivate`);
  expect((await admin.get(`/principals/${agent.id}`)).text).toContain("Orphaned");
  expect((await admin.get(`/principals/${owner.id}`)).text).toContain("Deactivate their agents");
  await admin.post(`/principals/${owner.id}/deactivate`, { agents: "true" });
  expect((await refund(agent, 3)).refusal).toBe("inactive_caller");
});

test("under admin_quorum a gain waits, a loss does not, and too few admins are never left", async () => {
  const { admin } = world.gateway;
  const [second, person] = [await world.gateway.person(["admin"]), await world.gateway.person(["a", "b"])];
  await world.gateway.setPolicy(policy(world.upstream.url, "admin_quorum: 2"));

  expect((await edit(person, { roles: ["a"] })).json.roles).toEqual(["a"]);
  expect((await edit(person, { email: "new@example.com" })).status).toBe(428);
  expect((await edit(world.agent, { owner: person.id })).status).toBe(428);
  expect((await edit(second, { roles: [] })).json.detail).toContain("admin_quorum is 2");
  expect((await admin.api("DELETE", `/principals/${second.id}`)).json.detail).toContain("admin_quorum is 2");

  const waiting = await edit(person, { roles: ["admin"] });
  expect([waiting.status, (await person.api("GET", "/changes")).status]).toEqual([428, 403]);
  await second.must("POST", `/changes/${waiting.json.error.change_id}/approve`);
  expect((await person.api("DELETE", `/principals/${second.id}`)).status).toBe(200);
});
