import { expect, test } from "vitest";
import { passkeyField, voteFields } from "../../../app/console/fixtures.ts";
import { callerOf } from "../../../support/caller.ts";
import { signIn } from "../../../support/passkey.ts";
import { refusalOf } from "./support/clients.ts";
import { useShop } from "./support/shop.ts";
import { statelessCall } from "./support/wire.ts";

const world = useShop();
const inputResponses = { confirm: { action: "accept", content: { sure: true } } };
const transfer = (more, agent = world.agent) =>
  statelessCall(agent, "shop", "transfer", { customer: "c_1", cents: 9000 }, more);
const admin = (...request) => world.gateway.admin.must(...request);
const addKey = async ({ id }) => callerOf(world.gateway, await admin("POST", `/principals/${id}/keys`, {}));
const revokeKey = ({ id, keyId }) => admin("DELETE", `/principals/${id}/keys/${keyId}`);

/** Has a transfer approved, and gives the function that sends its second round. */
async function firstRound(approve) {
  await approve(refusalOf((await transfer()).message.result).action_id);
  const { requestState } = (await transfer()).message.result;
  expect(world.shop.sent()).toHaveLength(1);
  return (agent) => transfer({ requestState, inputResponses }, agent);
}

async function expectVoid(reply, cause) {
  expect(await reply).toMatchObject({ refusal: "token_void", text: expect.stringContaining(cause) });
  expect([world.shop.sent().length, world.shop.ran]).toEqual([1, []]);
}

async function withPasskey() {
  const person = await world.gateway.person();
  const ui = await signIn(world.gateway, person);
  const secondRound = await firstRound(async (id) => {
    const fields = voteFields("approve", [await person.action(id)]);
    await ui.post("/rulings", [...fields, await passkeyField(ui, fields)]);
  });
  return { person, secondRound };
}

test("a later round is void once the key that approved it is revoked, though its approver has another", async () => {
  const approver = await world.gateway.person();
  await addKey(approver);
  const secondRound = await firstRound(approver.approve);
  await revokeKey(approver);
  await expectVoid(secondRound(), "approvers no longer meet the rules");
});

test("a later round is void once the passkey that approved it is removed", async () => {
  const { person, secondRound } = await withPasskey();
  const [passkey] = (await admin("GET", `/principals/${person.id}/passkeys`)).items;
  await admin("DELETE", `/principals/${person.id}/passkeys/${passkey.id}`);
  await expectVoid(secondRound(), "approvers no longer meet the rules");
});

test("a later round is void once the key that asked for it is revoked, under the agent's other key too", async () => {
  const otherKey = await addKey(world.agent);
  const secondRound = await firstRound(world.approver.approve);
  await revokeKey(world.agent);
  await expectVoid(secondRound(otherKey), "key was revoked");
});

test("a later round goes on when its approver loses a key that did not approve it", async () => {
  const { person, secondRound } = await withPasskey();
  await revokeKey(await addKey(person));
  await secondRound();
  expect(world.shop.ran).toEqual(["transfer 9000"]);
});
