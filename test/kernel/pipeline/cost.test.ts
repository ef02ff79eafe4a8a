// What Cloudflare bills for a call. docs/performance.md works the cost out from these counts.
import { beforeAll, expect, test } from "vitest";
import { DAY } from "../../../src/kernel/model/time.ts";
import { createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const CALLS = 20;
const issuer = await createIssuer();
const world = usePayments((url) => paymentsPolicy(url, { more: `issuers: [${issuer.entry}]` }), {
  vars: { SHARDS: "1" },
});

beforeAll(async () => {
  // Alarms are then set a day ahead, so no job writes while the test counts.
  await world.gateway.advanceClock(DAY);
  await world.gateway.restart();
  await world.gateway.advanceClock(DAY);
  world.rowsWritten = await world.gateway.countWrites("shard-0");
});

const settled = async ({ receiptId }) =>
  expect((await world.agent.receipt(receiptId)).execution_status).toBe("succeeded");

const allowed = () => refund(world.agent, 100);

async function withOutsideToken() {
  const iat = Math.floor((Date.now() + DAY) / 1000);
  const token = await issuer.sign(world.agent.id, refundRequest(9000), { iat });
  return refund(world.agent, 9000, { headers: { "countersign-token": token } });
}

test.each([
  ["that the policy allows", 4, allowed],
  ["with an outside token", 6, withOutsideToken],
])("a call %s, by itself, takes 2 Durable Object requests and writes %i rows", async (_name, rows, call) => {
  await settled(await call());
  await world.gateway.takeAsked();
  const before = await world.rowsWritten();
  for (let calls = 0; calls < CALLS; calls++) await settled(await call());
  // Less what it takes to read the receipts.
  const asked = (await world.gateway.takeAsked()).filter(
    (request) => !/ (findRow|confirmEpoch)$/.test(request),
  );

  // Renewals go by the clock, and not by the call.
  const perCall = asked.filter((request) => !/^control (grantLease|snapshot)$/.test(request));
  expect(perCall.sort()).toEqual(["admit", "settle"].flatMap((name) => Array(CALLS).fill(`shard-0 ${name}`)));
  expect(asked.length - perCall.length).toBeLessThan(CALLS / 2);
  expect((await world.rowsWritten()) - before).toBe(CALLS * rows);
  expect(world.upstream.received).toHaveLength(CALLS + 1);
});

test("calls that follow each other take 1 request each, and write 3 rows", async () => {
  await settled(await allowed());
  // So that no pause of this test's own can send a settlement by itself.
  await world.gateway.retime(10, 20_000);
  await allowed();
  await world.gateway.takeAsked();
  const before = await world.rowsWritten();
  const replies = [];
  while (replies.length < CALLS) replies.push(await allowed());
  const [asked, after] = [await world.gateway.takeAsked(), await world.rowsWritten()];
  await world.gateway.retime(null);
  await allowed();
  expect(asked.filter((request) => request.startsWith("shard"))).toEqual(Array(CALLS).fill("shard-0 admit"));
  expect(after - before).toBe(CALLS * 3);
  for (const reply of replies) await settled(reply);
});

test("a settlement is not lost with the admission that carried it", async () => {
  await world.gateway.retime(10, 20_000);
  const first = await allowed();
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "before", times: 3 });
  expect((await allowed()).refusal).toBe("unavailable");
  await world.gateway.retime(null);
  await settled(first);
});

/** Sends calls while the shard holds back the first two, so that the rest must wait in the Worker. */
async function behindBusyShard(count, faults = []) {
  await settled(await allowed());
  await world.gateway.takeAsked();
  world.upstream.reset();
  await world.gateway.retime(50, 60_000);
  await world.gateway.setFaults({ object: "shard", operation: "admit", when: "delayed" });
  const replies = Array.from({ length: count }, (_, index) => refund(world.agent, index + 1));
  await expect.poll(() => world.gateway.timersStarted()).toBe(count - 2);
  await world.gateway.setFaults(...faults);
  const answered = await Promise.all(replies);
  await world.gateway.retime(null);
  const admissions = (await world.gateway.takeAsked()).filter((request) => request.endsWith(" admit"));
  expect(answered.map(({ status }) => status)).toEqual(Array(count).fill(200));
  expect(world.upstream.received.map(({ body }) => JSON.parse(body).amount).sort((a, b) => a - b)).toEqual(
    answered.map((_, index) => index + 1),
  );
  for (const reply of answered) await settled(reply);
  return admissions.length;
}

test("calls that wait behind two open requests share the next", async () => {
  // The end of each open request starts another.
  expect(await behindBusyShard(12)).toBeLessThanOrEqual(4);
});

test.each(["before", "after"])(
  "when a batch is lost %s its commit, each of its calls asks alone and runs once",
  async (when) => {
    const lost = { object: "shard", operation: "admit", when, times: 2 };
    expect(await behindBusyShard(12, [lost])).toBeGreaterThan(12);
  },
);

test("a batch whose own call meets an overloaded Control does not tell the others that nothing was done", async () => {
  const { gateway } = world;
  await settled(await allowed());
  // The shard must ask Control before it can admit this one.
  const newcomer = await gateway.agent();
  const down = { object: "control", operation: "grantLease", when: "before", error: { overloaded: true } };
  await gateway.retime(50, 60_000);
  await gateway.setFaults({ object: "shard", operation: "admit", when: "delayed" }, down);
  await gateway.takeAsked();
  const replies = [allowed(), allowed()];
  const asked = [];
  const admissions = async () =>
    asked.push(...(await gateway.takeAsked()).filter((one) => one.endsWith(" admit")));
  await expect.poll(admissions).toBe(2);
  for (const agent of [newcomer, world.agent, world.agent]) {
    replies.push(refund(agent, 1));
    await expect.poll(() => gateway.timersStarted()).toBe(replies.length - 2);
  }
  await gateway.setFaults(down);
  const statuses = (await Promise.all(replies)).map(({ status }) => status);
  await gateway.setFaults();
  await gateway.retime(null);
  expect(statuses).toEqual([200, 200, 503, 200, 200]);
});
