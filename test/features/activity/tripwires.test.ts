import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { failIndex, runAlarmJobs, shardOfReceipt } from "./support.ts";

const more = `
tripwires:
  - { id: probing, blocked: 3, within: 5m, roles: [support] }
  - { id: nagging, blocked: 2, within: 5m, roles: [nagger], refusals: [approval_pending], mode: writes }
  - { id: storm, blocked: 1100, within: 1m, roles: [stormer] }`;
const world = usePayments((url) =>
  paymentsPolicy(url, {
    more,
    rules: "  - { id: asks, operations: [pay.refund], roles: [nagger], decision: REQUIRE_APPROVAL }",
  }),
);

const trespass = (agent = world.agent) => agent.send("/proxy/pay/v1/accounts/a1", { method: "DELETE" });
const times = (count, call) => Promise.all(Array.from({ length: count }, () => call()));
const listKills = async (agent = world.agent) =>
  (await world.gateway.admin.must("GET", "/kills")).items.filter(
    ({ scope }) => scope === `agent:${agent.id}`,
  );
const kills = async (agent) => {
  await runAlarmJobs(world.gateway);
  return listKills(agent);
};
const release = ({ id }) => world.gateway.admin.must("POST", `/kills/${id}/release`, { reason: "Checked" });

test("the third blocked call kills its agent, by the gateway itself, and nobody else", async () => {
  const other = await world.gateway.agent();
  await times(2, trespass);
  await times(2, () => trespass(other));
  expect(await kills()).toEqual([]);
  await trespass();
  await expect
    .poll(() => listKills())
    .toMatchObject([
      {
        engaged_by: "gate:system",
        reason: 'The tripwire "probing" fired: 3 of its calls were blocked within 5m.',
      },
    ]);
  await runAlarmJobs(world.gateway);
  expect((await refund(world.agent, 100)).refusal).toBe("killed");
  expect((await refund(other, 200)).status).toBe(200);
  expect(world.upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual([200]);
  const { receipts } = await world.gateway.ledger();
  expect(receipts.filter(({ operation }) => operation === "gate.kill")).toMatchObject([
    { requester: "gate:system" },
  ]);
});

test("after a release the count starts again, and calls refused by the kill are not in it", async () => {
  await times(5, trespass);
  const [kill] = await kills();
  await times(5, trespass);
  await release(kill);
  await times(2, trespass);
  expect(await kills()).toHaveLength(1);
  await trespass();
  expect((await kills()).map(({ released_at }) => released_at === null)).toEqual([true, false]);
});

test("waiting calls, other roles and people trip nothing", async () => {
  const [reader, person] = [await world.gateway.agent(["reader"]), await world.gateway.person(["support"])];
  await times(4, () => refund(world.agent, 9000));
  await times(4, () => trespass(reader));
  await times(4, () => trespass(person));
  expect([await kills(), await kills(reader), await kills(person)]).toEqual([[], [], []]);
});

test("a tripwire can count other refusals, and stop only writes", async () => {
  const nagger = await world.gateway.agent(["nagger"]);
  await times(2, () => refund(nagger, 1));
  expect(await kills(nagger)).toMatchObject([{ mode: "writes" }]);
  expect((await refund(nagger, 1)).refusal).toBe("killed");
  expect((await nagger.send("/proxy/pay/v1/charges/ch_1")).status).toBe(200);
});

test("it fires once though D1 fails, a request to Control is lost and then its answer", async () => {
  const mend = await failIndex(world.gateway);
  await world.gateway.setFaults({ object: "control", operation: "engageKill", when: "before" });
  const [{ receiptId }] = await times(3, trespass);
  expect(await kills()).toEqual([]);
  await world.gateway.setFaults({ object: "control", operation: "engageKill", when: "after", times: 1 });
  await runAlarmJobs(world.gateway);
  expect(await kills()).toHaveLength(1);
  expect(await world.gateway.runSql(shardOfReceipt(receiptId), "SELECT * FROM trips")).toEqual([]);
  await mend();
});

test("the count outlives a crash, and forgets what has left the window", async () => {
  await times(2, trespass);
  await runAlarmJobs(world.gateway);
  await world.gateway.restart();
  await trespass();
  expect(await kills()).toHaveLength(1);

  const slow = await world.gateway.agent();
  await times(2, () => trespass(slow));
  await world.gateway.advanceClock(5 * 60_000);
  await times(2, () => trespass(slow));
  expect(await kills(slow)).toEqual([]);
});

test("refusals that a flood's receipt only summarises count too", async () => {
  const stormer = await world.gateway.agent(["stormer"]);
  const replies = [];
  while (replies.length < 1150) replies.push(...(await times(50, () => trespass(stormer))));
  expect(replies.filter(({ refusal }) => refusal === "policy_blocked").length).toBeLessThan(1100);
  expect(await kills(stormer)).toEqual([]);
  await world.gateway.advanceClock(61_000);
  await expect.poll(() => kills(stormer)).toMatchObject([{ reason: expect.stringContaining('"storm"') }]);
});

const withTripwires = (...list) => paymentsPolicy(world.upstream.url, { more: `tripwires: [${list}]` });
const early = (id) => `{ id: ${id}, blocked: 3, within: 5m, mode: writes }`;
const waits = (id) => `{ id: ${id}, blocked: 9, within: 5m, refusals: [approval_pending] }`;

test.each([
  ["is renamed", [early("c"), waits("b")], "c"],
  ["swaps ids with another", [waits("a"), early("b")], "b"],
  ["is renamed and edited", [early("c").replace("5m", "4m")], "c"],
])("a tripwire that %s keeps its count", async (_how, after, id) => {
  await world.gateway.setPolicy(withTripwires(early("a"), waits("b")));
  await times(2, trespass);
  expect(await kills()).toEqual([]);
  await world.gateway.setPolicy(withTripwires(...after));
  await trespass();
  expect(await kills()).toMatchObject([{ reason: expect.stringContaining(`"${id}" fired`) }]);
});

test("the diff says which counts carry over", async () => {
  await world.gateway.setPolicy(withTripwires(early("a")));
  const input = withTripwires(early("c").replace("5m", "1h"), waits("d"));
  expect((await countersign(["policy", "diff", "-", "--json"], { ...world, input })).json.notes).toEqual([
    'Tripwire "c" takes over what "a" has counted.',
    'Tripwire "c": refusals from more than 5m ago may have been forgotten.',
    'Tripwire "d" is new, and starts with nothing counted.',
  ]);
});
