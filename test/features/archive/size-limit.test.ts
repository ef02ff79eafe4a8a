import { expect, test } from "vitest";
import { MINUTE } from "../../../src/kernel/model/time.ts";
import { useStorage } from "../../kernel/ledger/support/storage.ts";
import { refund } from "../../support/payments.ts";

const world = useStorage(undefined, { SHARD_MAX_BYTES: "4000000" });

test("a shard near its size limit refuses calls, still takes a kill, and resumes once it has archived", async () => {
  const { gateway, agent, upstream } = world;
  const json = { charge: "ch_1", amount: 1, note: "x".repeat(60_000) };
  const large = () => agent.send("/proxy/pay/v1/refunds", { json });
  await Promise.all(Array.from({ length: 20 }, large));
  await world.fillTo(257);
  let reply = await large();
  for (let calls = 0; calls < 100 && reply.status === 200; calls++) {
    // While it settles, a call takes room twice: as an attempt and as an entry.
    await agent.receipt(reply.receiptId);
    reply = await large();
  }
  expect([reply.status, reply.json.detail]).toEqual([503, expect.stringContaining("nearly full")]);
  const { fullness, entries } = await world.shard();
  expect(fullness).toBeLessThan(1);

  const forwarded = upstream.received.length;
  expect((await refund(agent, 9000)).refusal).toBe("unavailable");
  expect((await agent.send("/proxy/nowhere/")).refusal).toBe("unavailable");
  expect(await world.shard()).toMatchObject({ entries });
  const kill = await gateway.admin.must("POST", "/kills", {
    scope: `agent:${agent.id}`,
    reason: "Too much.",
  });

  // Sooner than archive_after, because the shard is more than half full.
  await world.later(11 * MINUTE);
  await expect.poll(world.shard).toMatchObject({ archived: 256 });
  expect((await refund(agent, 100)).refusal).toBe("killed");
  expect(upstream.received).toHaveLength(forwarded);
  await gateway.admin.must("POST", `/kills/${kill.id}/release`, { reason: "There is room." });
  expect((await refund(agent, 100)).status).toBe(200);
});
