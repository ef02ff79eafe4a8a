import { expect, test } from "vitest";
import { refund } from "../../support/payments.ts";
import { SLACK_PATH, useReceivers } from "./receivers.ts";

const events = "events: [action.pending, call.blocked, kill.engaged]";
const receivers = (url) => `
    - { id: all, type: webhook, url: "${url}/all", secret: UPSTREAM_HOOK, ${events} }
    - { id: deciders, type: webhook, url: "${url}/deciders", secret: UPSTREAM_HOOK, approver_roles: [finance, approver], ${events} }
    - { id: chat, type: slack, url_secret: UPSTREAM_SLACK, ${events} }`;
const world = await useReceivers(receivers, {
  rules: `
  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { owner: only } }
  - { id: barred, operations: [pay.refund], when: amount == 1, decision: BLOCK }`,
});

const typesAt = (path) => world.posted(path).map(({ type }) => type);
const inChat = () => world.slack.received.filter(({ url }) => url === SLACK_PATH).map(({ text }) => text);

test("an action that only the owner decides goes to no role's receiver, and names no role", async () => {
  await world.agent.send("/proxy/pay/v1/accounts/a_1", { method: "DELETE" });
  await world.drained();
  expect(world.posted("/all")).toMatchObject([{ data: { approvers: [{ owner_only: true }] } }]);
  expect(typesAt("/deciders")).toEqual([]);
  expect(inChat()).toEqual([expect.stringContaining("Needs: the agent's owner")]);
});

test("under visibility: involved a role's receiver gets only its actions, and a channel no call's values", async () => {
  await world.setReceivers((url) => `${receivers(url)}\nvisibility: involved`);
  const { action_id } = (await refund(world.agent, 9000, { charge: "ch_private" })).json.error;
  await refund(world.agent, 1, { charge: "ch_private" });
  await world.drained();
  await world.gateway.admin.must("POST", "/kills", { scope: "operation:pay.files", reason: "A drill" });
  await world.drained();

  expect(typesAt("/all")).toEqual(["action.pending", "call.blocked", "kill.engaged"]);
  expect(typesAt("/deciders")).toEqual(["action.pending", "kill.engaged"]);
  const [pending, blocked, kill] = inChat();
  expect(pending + blocked).not.toMatch(new RegExp(`ch_private|pay.refund|${world.agent.id}`));
  expect(JSON.parse(pending).blocks).toMatchObject([
    { text: { text: "An action is waiting for approval" } },
    { text: { text: expect.stringContaining(`/actions/${action_id}`) } },
  ]);
  expect(kill).toContain("A drill");
});
