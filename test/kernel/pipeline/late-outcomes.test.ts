import { afterEach, describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../../src/kernel/model/time.ts";
import { createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest } from "../../support/payments.ts";
import { useStorage } from "../ledger/support/storage.ts";
import { engageKill, openRequest, releaseKills } from "../support/connections.ts";

const issuer = await createIssuer();
const more = `
issuers: [${issuer.entry}]
retention: { archive_after: 1h }
budgets: [{ id: daily, operations: [pay.refund], amount: 9000, per: 24h }]`;
const world = useStorage((url) => paymentsPolicy(url, { more }));
afterEach(() => world.gateway.retime(null));

const ownReceipts = async () =>
  (await world.gateway.ledger()).receipts.filter(
    ({ requester, operation }) => requester === world.agent.id && operation.startsWith("pay."),
  );

async function untilAsked(operation, times = 1) {
  const asked = [];
  await expect
    .poll(async () =>
      asked.push(...(await world.gateway.takeAsked()).filter((one) => one.endsWith(operation))),
    )
    .toBeGreaterThanOrEqual(times);
}

/** Each gives the headers of a call that may run once, and that takes the whole budget. */
const GRANTS = {
  "an outside token": async () => ({
    "countersign-token": await issuer.sign(world.agent.id, refundRequest(9000), {
      exp: Math.floor(Date.now() / 1000) + 3600,
    }),
  }),
  "an approval": () => world.approvedRefund().then(() => ({ "idempotency-key": "once" })),
};

describe.each(Object.entries(GRANTS))("an attempt under %s that was never sent", (_name, grant) => {
  const LOST = { object: "shard", operation: "admit", when: "after" };

  async function expectOneUse(headers) {
    expect(world.upstream.received).toEqual([]);
    expect((await refund(world.agent, 9000, { headers })).status).toBe(200);
    expect(await refund(world.agent, 9000, { headers })).toMatchObject(
      headers["countersign-token"]
        ? { refusal: "token_spent" }
        : { headers: { "countersign-replayed": "true" } },
    );
    expect(world.upstream.received).toHaveLength(1);
  }

  test("gives back its use and its budget, though the shard is out of reach at first", async () => {
    const headers = await grant();
    await world.gateway.setFaults(LOST, { object: "shard", operation: "settle", when: "before", times: 3 });
    expect((await refund(world.agent, 9000, { headers })).refusal).toBe("unavailable");
    await expect.poll(() => world.sql("SELECT row FROM attempts")).toEqual([]);
    await world.gateway.setFaults();
    await expectOneUse(headers);
  });

  test("gives them back too when that is learned after it was recorded as unknown", async () => {
    const headers = await grant();
    await world.gateway.setFaults(LOST, { object: "shard", operation: "settle", when: "delayed" });
    expect((await refund(world.agent, 9000, { headers })).refusal).toBe("unavailable");
    await world.later(2 * MINUTE);
    const unknown = (await ownReceipts()).at(-1);
    expect(unknown).toMatchObject({ execution_status: "unknown" });
    await world.gateway.setFaults();
    await expect
      .poll(async () => (await ownReceipts()).at(-1))
      .toMatchObject({ supersedes: unknown.id, execution_status: "not_executed", executed_at: null });
    await expectOneUse(headers);
  });
});

test("a reply that streams for five minutes stays in flight, and has one receipt with its true outcome", async () => {
  let upstream = null;
  world.upstream.respond = (_received, response) => {
    upstream = response.writeHead(200, { "content-type": "text/event-stream" });
    response.write("data: 1\n\n");
  };
  await world.gateway.retime(40 * SECOND);
  const { sent, reply } = openRequest(world.gateway, world.agent, "/proxy/pay/files/slow", {
    method: "POST",
  });
  sent.end();
  const { ended } = await reply;
  for (let minutes = 0; minutes < 5; minutes++) {
    await world.later(MINUTE);
    await world.gateway.takeAsked();
    await untilAsked("heartbeat", 2);
  }
  expect(await engageKill(world.gateway, `agent:${world.agent.id}`)).toMatchObject({ in_flight: 1 });
  await releaseKills(world.gateway);
  upstream.end("data: 2\n\n");
  expect(await ended).toBe("data: 1\n\ndata: 2\n\n");
  await expect
    .poll(ownReceipts)
    .toMatchObject([{ execution_status: "succeeded", verification_status: "verified" }]);
});

test("an outcome that comes after its unknown receipt was archived is recorded, once", async () => {
  const { agent } = world;
  await world.gateway.setFaults({ object: "shard", operation: "settle", when: "delayed", times: 1 });
  await world.gateway.takeAsked();
  const { receiptId } = await refund(agent, 1);
  await untilAsked("settle");
  await world.later(2 * MINUTE);
  // Its calls are blocked, so they fill the ledger and send nothing.
  world.agent = await world.gateway.agent(["intern"]);
  await world.fillTo(260);
  world.agent = agent;
  await world.later(2 * HOUR);
  await expect.poll(world.shard).toMatchObject({ archived: 256 });
  expect(await world.sql("SELECT id FROM entries WHERE id = ?", receiptId)).toEqual([]);

  await world.gateway.setFaults();
  await expect.poll(ownReceipts).toMatchObject([
    { id: receiptId, execution_status: "unknown" },
    {
      supersedes: receiptId,
      execution_status: "succeeded",
      upstream_status: 200,
      verification_status: "verified",
    },
  ]);
  expect(world.upstream.received).toHaveLength(1);
});
