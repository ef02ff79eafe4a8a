import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";

const policy = (url, more) =>
  paymentsPolicy(url, { more }).replace("{ role: finance }", "{ role: finance, count: 2 }");
const world = usePayments(policy);

test("a quorum is of distinct people, and the agent's owner is not one of them", async () => {
  const [owner, second] = [await world.gateway.person(["finance"]), await world.gateway.person(["finance"])];
  const agent = await world.gateway.agent(["support"], { owner: owner.id });
  const id = (await refund(agent, 9000)).json.error.action_id;
  expect((await owner.approve(id)).json.detail).toContain("owner does not count");
  expect((await countersign(["approve", id], { ...world, as: world.finance })).stdout).toContain(
    "still waits for:\n  a person with the role finance\n",
  );
  expect((await world.finance.approve(id)).json).toMatchObject({
    status: "pending",
    waiting_for: [{ role: "finance" }],
  });
  expect((await refund(agent, 9000)).status).toBe(428);
  await second.approve(id);
  const ran = await refund(agent, 9000);
  expect((await agent.receipt(ran.receiptId)).approvals.map(({ approver }) => approver)).toEqual([
    world.finance.id,
    second.id,
  ]);
  expect(world.upstream.received).toHaveLength(1);
});

test("admin_quorum holds policy changes, new people and releases for a second admin, and never a kill", async () => {
  const { admin } = world.gateway;
  const text = policy(world.upstream.url, "admin_quorum: 2");
  await world.gateway.setPolicy(text);
  const second = await world.gateway.person(["admin"]);
  const put = (caller) => caller.send("/gate/v1/policy", { method: "PUT", body: `${text}# changed` });

  expect([(await put(admin)).status, (await put(admin)).status]).toEqual([428, 428]);
  expect((await admin.api("GET", "/policy")).text).toBe(text);
  expect((await put(second)).status).toBe(200);

  const register = () =>
    admin.api("POST", "/principals", { id: "newcomer", kind: "person", roles: ["admin"] });
  const consent = await second.api("POST", `/changes/${(await register()).json.error.change_id}/approve`);
  expect(consent.text).not.toContain("cs_");
  expect((await register()).json.key).toMatch(/^cs_/);
  expect((await admin.api("POST", `/principals/${second.id}/keys`)).status).toBe(428);

  const kill = await admin.must("POST", "/kills", { scope: "all", reason: "Incident" });
  const release = await admin.api("POST", `/kills/${kill.id}/release`, { reason: "Over" });
  expect([release.status, (await refund(world.agent, 1)).refusal]).toEqual([428, "killed"]);
  await second.must("POST", `/changes/${release.json.error.change_id}/approve`);
  expect((await refund(world.agent, 1)).status).toBe(200);

  await admin.must("DELETE", `/principals/${second.id}`);
  expect((await admin.api("DELETE", "/principals/newcomer")).json.detail).toContain("would leave 1 admin");
  expect(
    (await admin.send("/gate/v1/policy", { method: "PUT", body: policy(world.upstream.url) })).status,
  ).toBe(428);
});
