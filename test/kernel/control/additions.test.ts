import { expect, test } from "vitest";
import { callerOf } from "../../support/caller.ts";
import { createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const issuer = await createIssuer();
// One shard, so that every agent shares it.
const world = usePayments((url) => paymentsPolicy(url, { more: `issuers: [${issuer.entry}]` }), {
  vars: { SHARDS: "1" },
});

async function addKey({ id }) {
  return callerOf(world.gateway, await world.gateway.admin.must("POST", `/principals/${id}/keys`, {}));
}

/** Adds agents, people and keys until the work is done. */
async function whileAdding(work) {
  let isOver = false;
  let added = 0;
  const adding = Promise.all(
    ["agent", "agent", "person"].map(async (kind) => {
      while (!isOver) {
        await addKey(await world.gateway[kind]());
        added += 2;
      }
    }),
  );
  try {
    return await work(() => added);
  } finally {
    isOver = true;
    await adding;
  }
}

test("while principals and keys are added, every call passes and is decided once", async () => {
  await refund(world.agent, 0);
  // The first change after a shard's first lease has it confirm what it knows.
  await world.gateway.agent();
  await world.gateway.takeAsked();
  const statuses = [];
  await whileAdding((added) =>
    Promise.all(
      [1, 2, 3, 4].map(async () => {
        while (added() < 200 || statuses.length < 100) statuses.push((await refund(world.agent, 1)).status);
      }),
    ),
  );
  const asked = await world.gateway.takeAsked();
  expect(new Set(statuses)).toEqual(new Set([200]));
  expect(world.upstream.received).toHaveLength(statuses.length + 1);
  expect(asked.filter((one) => one.startsWith("shard-0 admit"))).toHaveLength(statuses.length);
  expect(asked).not.toContain("shard-0 hearEpoch");
});

test("an addition makes the Worker reload only when the new key is first used", async () => {
  await refund(world.agent, 0);
  const reloadsOf = async (agent) => {
    await world.gateway.takeAsked();
    expect((await refund(agent, 1)).status).toBe(200);
    return (await world.gateway.takeAsked()).filter((one) => one === "control snapshot").length;
  };
  for (const add of [() => world.gateway.agent(), () => addKey(world.agent)]) {
    const added = await add();
    expect([await reloadsOf(world.agent), await reloadsOf(added), await reloadsOf(added)]).toEqual([0, 1, 0]);
  }
});

test("a person who has just been added can approve, and the call then runs", async () => {
  const { action_id } = (await refund(world.agent, 9000)).json.error;
  expect((await (await world.gateway.person(["finance"])).approve(action_id)).status).toBe(200);
  expect([(await refund(world.agent, 9000)).status, world.upstream.received.length]).toEqual([200, 1]);
});

test.each([
  ["a revoked key", ({ id, keyId }) => ["DELETE", `/principals/${id}/keys/${keyId}`], "unknown_caller"],
  ["a deactivated agent", ({ id }) => ["DELETE", `/principals/${id}`], "inactive_caller"],
  ["a killed agent", ({ id }) => ["POST", "/kills", { scope: `agent:${id}`, reason: "Drill" }], "killed"],
])("among additions, %s is refused from its very next call", async (_name, change, code) => {
  await whileAdding(async () => {
    for (let round = 0; round < 8; round++) {
      const agent = await world.gateway.agent();
      expect((await refund(agent, 1)).status).toBe(200);
      await world.gateway.admin.must(...change(agent));
      expect((await refund(agent, 2)).refusal).toBe(code);
    }
  });
  expect(world.upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual(Array(8).fill(1));
});

test("two agents of one shard each spend their own token with the same jti, once", async () => {
  const refusals = [];
  const agents = [world.agent, await world.gateway.agent()];
  for (const agent of [...agents, ...agents]) {
    const token = await issuer.sign(agent.id, refundRequest(9000), { jti: "1" });
    refusals.push((await refund(agent, 9000, { headers: { "countersign-token": token } })).refusal);
  }
  expect(refusals).toEqual([undefined, undefined, "token_spent", "token_spent"]);
  expect(world.upstream.received).toHaveLength(2);
});
