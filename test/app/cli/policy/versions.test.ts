import { expect, test } from "vitest";
import { hashPolicy } from "../../../../src/kernel/model/hash.ts";
import { countersign } from "../../../support/cli.ts";
import { paymentsPolicy, refund, usePayments } from "../../../support/payments.ts";

const world = usePayments();
const policy = (args, options) => countersign(["policy", ...args], { gateway: world.gateway, ...options });
const first = () => paymentsPolicy(world.upstream.url);
const strict = () => first().replace("amount > 5000", "amount > 10");

test("apply shows the diff, with a changed credential apart from it, and gets a receipt", async () => {
  const input = strict().replace("UPSTREAM_PAY", "UPSTREAM_OTHER");
  const { code, stdout } = await policy(["apply", "-"], { input });
  expect(code).toBe(0);
  expect(stdout).toContain("-    when: amount > 5000\n+    when: amount > 10\n");
  expect(stdout).toMatch(
    /!! CHANGED upstreams.pay.credential\n!! +was .*UPSTREAM_PAY.*\n!! +now .*UPSTREAM_OTHER/,
  );
  expect(await world.gateway.admin.receipt(/Receipt: (\w+)/.exec(stdout)[1])).toMatchObject({
    operation: "gate.policy.activate",
    details: { version: 2, policy_hash: hashPolicy(input), previous_policy_hash: hashPolicy(first()) },
  });
  expect((await refund(world.agent, 40)).status).toBe(428);
});

test("rollback makes the version before active again, as a new one", async () => {
  const { json } = await policy(["rollback", "--json"]);
  expect(json).toMatchObject({ version: 3, hash: hashPolicy(first()), changed: true });
  expect((await refund(world.agent, 40)).status).toBe(200);
  expect(world.upstream.received).toHaveLength(1);
  const history = (await policy(["history", "--json", "--limit", "2"])).json;
  expect(history.items.map(({ version, activated_by }) => [version, activated_by])).toEqual([
    [3, "admin"],
    [2, "admin"],
  ]);
  const rest = await world.gateway.admin.must("GET", `/policy/versions?cursor=${history.next}`);
  expect([rest.items.map(({ version }) => version), rest.next]).toEqual([[1], null]);
});

test("versions are for admins and auditors, and an unknown one is not found", async () => {
  const auditor = await world.gateway.person(["auditor"]);
  expect((await auditor.must("GET", "/policy/versions/1")).text).toBe(first());
  for (const version of ["99", "one"])
    expect((await auditor.api("GET", `/policy/versions/${version}`)).refusal).toBe("not_found");
  for (const caller of [world.agent, world.finance])
    expect((await caller.api("GET", "/policy/versions/1")).refusal).toBe("forbidden");
});

test("under admin_quorum a rollback waits, and the second admin can read its diff first", async () => {
  const { gateway } = world;
  const second = await gateway.person(["admin"]);
  await gateway.setPolicy(`${strict()}admin_quorum: 2\n`);
  const waiting = await policy(["rollback", "1", "--json"]);
  expect([waiting.code, waiting.json.error.code]).toEqual([1, "approval_pending"]);
  expect((await refund(world.agent, 40)).status).toBe(428);

  const id = waiting.json.error.change_id;
  const diff = await policy(["diff", "--change", id, "--json"], { as: second });
  expect(diff.json.alerts).toEqual([{ key: "admin_quorum", before: "2", after: "1" }]);
  const { receiptId } = await second.api("POST", `/changes/${id}/approve`);
  expect((await second.receipt(receiptId)).approvals.map(({ approver }) => approver)).toEqual([
    "admin",
    second.id,
  ]);
  expect((await refund(world.agent, 41)).status).toBe(200);
});

test("`changes approve` shows the second admin a policy's diff and alerts", async () => {
  const { gateway } = world;
  const second = await gateway.person(["admin"]);
  await gateway.setPolicy(`${first()}admin_quorum: 2\n`);
  const { change_id } = (await policy(["rollback", "--json"])).json.error;
  const { stdout } = await countersign(["changes", "approve", change_id], { gateway, as: second });
  expect(stdout).toMatch(/^-admin_quorum: 2.*!! CHANGED admin_quorum.*The change is made/ms);
});

test("--since names the forms that it takes", async () => {
  expect((await policy(["replay", "--revision", "1", "--since", "2026-01-31"])).code).toBe(0);
  const { code, stderr } = await policy(["replay", "--revision", "1", "--since", "yesterday"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("or an age (7d)")]);
});
