import { expect, test } from "vitest";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { d1, foundIds, runAlarmJobs, settled } from "./support.ts";

const world = usePayments((url) =>
  paymentsPolicy(url, { more: "tripwires: [{ id: any, blocked: 1, within: 1h }]" }),
);

test("a retry that gets a stored reply is not counted as a call, and trips no tripwire", async () => {
  const { agent, gateway, upstream } = world;
  const send = () => refund(agent, 100, { headers: { "idempotency-key": "k" } });
  const { receiptId } = await settled(agent, send());
  for (let retry = 0; retry < 3; retry++) expect((await send()).headers["countersign-replayed"]).toBe("true");
  await runAlarmJobs(gateway);
  expect(await foundIds(gateway, { agent: agent.id, outcome: "succeeded" })).toEqual([receiptId]);
  expect(
    await d1(gateway, "SELECT sum(allowed) AS allowed, sum(waiting + blocked) AS others FROM call_counts"),
  ).toEqual([{ allowed: 1, others: 0 }]);
  expect([(await refund(agent, 200)).status, upstream.received.length]).toEqual([200, 2]);
});
