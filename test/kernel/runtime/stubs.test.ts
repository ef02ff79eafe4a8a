import { expect, test } from "vitest";
import { withBackOff } from "../../../src/kernel/runtime/stubs.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { engageKill, releaseKills } from "../support/connections.ts";

const world = usePayments(undefined, { vars: { SHARDS: "1" } });
const OVERLOADED = { message: "Durable Object is overloaded.", overloaded: true };
const failing = (operation, more) =>
  world.gateway.setFaults({ object: "shard", operation, when: "before", ...more });
const faultLines = () =>
  world.gateway.logs.filter((line) => line.includes('"event":"fault"')).map((line) => JSON.parse(line));

async function timesAsked(operation, work) {
  await world.gateway.takeAsked();
  await work();
  return (await world.gateway.takeAsked()).filter((one) => one === `shard-0 ${operation}`).length;
}

test("an overloaded shard is asked to admit only once, and the approval is still whole", async () => {
  await world.approvedRefund();
  await failing("admit", { error: OVERLOADED });
  await world.gateway.takeAsked();
  expect((await refund(world.agent, 9000)).refusal).toBe("unavailable");
  expect((await world.gateway.takeAsked()).filter((one) => /admit|settle/.test(one))).toEqual([
    "shard-0 admit",
  ]);
  expect(world.upstream.received).toEqual([]);
  await world.gateway.setFaults();
  expect((await refund(world.agent, 9000)).status).toBe(200);
});

test("an overloaded shard is asked to settle only once", async () => {
  await failing("settle", { error: OVERLOADED });
  const asked = await timesAsked("settle", async () => {
    expect((await refund(world.agent, 1)).status).toBe(200);
    await expect
      .poll(faultLines)
      .toContainEqual({ event: "fault", where: "settle", error: OVERLOADED.message });
  });
  expect(asked).toBe(1);
});

test("an overloaded shard is told of a kill only once, and the kill holds when its lease has run out", async () => {
  await refund(world.agent, 1);
  await failing("hearEpoch", { error: OVERLOADED });
  expect(await timesAsked("hearEpoch", () => engageKill(world.gateway, "all"))).toBe(1);
  expect([(await refund(world.agent, 2)).refusal, world.upstream.received.length]).toEqual(["killed", 1]);
  await world.gateway.setFaults();
  await releaseKills(world.gateway);
});

test("after any other error admission is tried twice more, and the call is sent once or not at all", async () => {
  for (const [times, status] of [
    [2, 200],
    [3, 503],
  ]) {
    await refund(world.agent, 0);
    await failing("admit", { times });
    expect(
      await timesAsked("admit", async () => expect((await refund(world.agent, times)).status).toBe(status)),
    ).toBe(3);
  }
  expect(world.upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual([0, 2, 0]);
});

test("each try comes after its pause, and an overload ends them", async () => {
  const steps = [];
  const clock = {
    after(milliseconds, work) {
      steps.push(milliseconds);
      work();
    },
  };
  const errors = [new Error("Lost."), new Error("Lost."), Object.assign(new Error(), OVERLOADED)];
  const request = () => {
    steps.push("try");
    return Promise.reject(errors.shift());
  };
  await expect(withBackOff(clock, [20, 200, 2000], request)).rejects.toThrow("overloaded");
  expect(steps).toEqual(["try", 20, "try", 200, "try"]);
});

test.each([
  [{ message: "The disk is full." }, "The disk is full."],
  [{ message: "" }, "Error"],
  [{ message: "The query failed", cause: "SQLITE_BUSY" }, "The query failed: SQLITE_BUSY"],
])("a fault's log line has its cause, and the reply does not: %j", async (error, logged) => {
  await failing("admit", { error });
  const reply = await refund(world.agent, 1);
  expect(reply.json.detail).toBe("The gateway could not finish. Try again shortly.");
  await expect.poll(faultLines).toContainEqual({ event: "fault", where: "proxy", error: logged });
});
