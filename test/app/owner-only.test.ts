// `owner: only` leaves the default role in a rule's requirement, and nothing may show it or go by it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { useReviews } from "../features/review/world.ts";
import { countersign } from "../support/cli.ts";
import { signIn } from "../support/passkey.ts";
import { paymentsPolicy } from "../support/payments.ts";

const rules =
  "  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { owner: only } }";
const world = useReviews((url) => paymentsPolicy(url, { rules }));
const request = { upstream: "pay", method: "DELETE", path: "/v1/accounts/a_1" };

beforeEach(async () => {
  world.owner = await world.gateway.person([]);
  const agent = await world.gateway.agent(["support"], { owner: world.owner.id });
  world.action = await agent.must("POST", "/actions", { request });
});

test("its review is eligible before and after the owner approves", async () => {
  const before = await world.reviewOf(world.action);
  await world.owner.approve(world.action.id);
  const after = await world.reviewOf(world.action);
  expect([before.result, after.result, after.controls.replay.status]).toEqual([
    "ELIGIBLE_FOR_HUMAN_DECISION",
    "ELIGIBLE_FOR_HUMAN_DECISION",
    "PASS",
  ]);
});

test("the API and the commands say that it waits for the owner", async () => {
  const { gateway, action } = world;
  expect(action.waiting_for).toMatchObject([{ owner_only: true }]);
  const shown = await countersign(["actions", "show", action.id], { gateway });
  expect(shown.stdout).toMatch(/Waiting for +the agent's owner/);

  const cases = [
    { name: "closing", request, expect: { decision: "REQUIRE_APPROVAL", approvers: ["owner"] } },
  ];
  writeFileSync(join(gateway.dir, "policy.yaml"), paymentsPolicy("https://pay.example", { rules }));
  writeFileSync(join(gateway.dir, "policy.test.yaml"), JSON.stringify({ cases }));
  const tested = await countersign(["policy", "test", "--json"], { cwd: gateway.dir });
  expect(tested.json.cases).toMatchObject([{ problems: [] }]);
});

test("the console lets the owner deny it, and offers an approver nothing", async () => {
  const pageOf = async (person) =>
    (await (await signIn(world.gateway, person)).get(`/actions/${world.action.id}`)).text.replaceAll(
      "&#39;",
      "'",
    );
  const [owners, approvers] = [
    await pageOf(world.owner),
    await pageOf(await world.gateway.person(["approver"])),
  ];
  expect([owners, approvers].map((page) => page.includes('value="deny"'))).toEqual([true, false]);
  expect(owners).toContain("1 × the agent's owner");
  expect(approvers).toContain("Only the agent's owner decides this.");
});

test("when a policy moves an action between its owner and the approvers, either may deny it", async () => {
  const { gateway, upstream, owner, action } = world;
  const approver = await gateway.person(["approver"]);
  await gateway.setPolicy(paymentsPolicy(upstream.url, { rules: rules.replace("owner: only", "count: 1") }));
  const agent = await gateway.agent(["support"], { owner: owner.id });
  const later = await agent.must("POST", "/actions", { request });
  const first = await approver.deny(action.id);
  await gateway.setPolicy(paymentsPolicy(upstream.url, { rules }));
  expect([first.status, (await owner.deny(later.id)).status]).toEqual([200, 200]);
});
