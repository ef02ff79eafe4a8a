import { expect, test } from "vitest";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import {
  d1,
  failIndex,
  foundIds,
  indexed,
  runAlarmJobs,
  search,
  settled,
  shardOfReceipt,
} from "./support.ts";

const HOUR = 3_600_000;
const world = usePayments((url) =>
  paymentsPolicy(url, { more: "searchable_for: 10h\nretention: { actions: 5h, archive_after: 10m }" }),
);
const found = (query) => foundIds(world.gateway, query);
const refunded = (amount, charge) => settled(world.agent, refund(world.agent, amount, { charge }));
const erase = (id) => world.gateway.admin.must("POST", "/ledger/erasures", { id, reason: "Asked to" });
const rebuild = () => world.gateway.admin.must("POST", "/index/rebuild");

/** How many receipts in the index hold a text anywhere. */
async function copiesOf(text) {
  await indexed(world.gateway);
  await world.gateway.runAlarm("control");
  const rows = await d1(world.gateway, "SELECT * FROM receipts");
  const packed = await d1(world.gateway, "SELECT value FROM receipt_packs, json_each(calls)");
  return [...rows, ...packed].filter((row) => JSON.stringify(row).includes(text)).length;
}

test("erasing an action or a call takes its target and summary out of the index, and no other's", async () => {
  const { action_id } = (await refunded(9000, "ch_action")).json.error;
  await world.finance.approve(action_id);
  await refunded(9000, "ch_action");
  const call = await refunded(100, "ch_call");
  await refunded(100, "ch_other");
  const copies = async () => [
    await copiesOf("ch_action"),
    await copiesOf("ch_call"),
    await copiesOf("ch_other"),
  ];
  expect(await copies()).toEqual([3, 1, 1]);

  await erase(action_id);
  await erase(call.receiptId);
  await expect.poll(copies).toEqual([0, 0, 1]);
  expect(await found({ action: action_id, operation: "pay.refund" })).toHaveLength(2);
  await rebuild();
  expect(await copies()).toEqual([0, 0, 1]);
});

test("an erasure made while D1 fails reaches the index afterwards", async () => {
  const { receiptId } = await refunded(100, "ch_outage");
  expect(await copiesOf("ch_outage")).toBe(1);
  const mend = await failIndex(world.gateway);
  await erase(receiptId);
  await runAlarmJobs(world.gateway);
  await mend();
  await expect.poll(() => copiesOf("ch_outage")).toBe(0);
});

test("an index that is ahead of its ledger, as after a restore, goes back with it", async () => {
  const [, home] = (await refunded(100, "ch_before")).receiptId.split("_");
  await indexed(world.gateway);
  await d1(world.gateway, "UPDATE indexed_ledgers SET size = size + 1000 WHERE home = ?", home);
  const { receiptId } = await refunded(100, "ch_after");
  expect(await found({ target: "ch_after" })).toEqual([receiptId]);
});

test("receipts that have moved to the archive are found whole, and a rebuild reads them", async () => {
  const { gateway, agent } = world;
  const first = await agent.receipt((await refunded(100, "ch_archived")).receiptId);
  const shard = shardOfReceipt(first.id);
  for (let round = 0; round < 6; round++)
    await Promise.all(
      Array.from({ length: 50 }, () => agent.send("/proxy/pay/v1/accounts/a1", { method: "DELETE" })),
    );
  const held = async () => {
    await gateway.advanceClock(2 * 60_000);
    await gateway.runAlarm(shard);
    return gateway.runSql(shard, "SELECT id FROM entries WHERE id = ?", first.id);
  };
  await expect.poll(held).toEqual([]);

  await rebuild();
  await indexed(gateway);
  expect((await search(gateway.admin, { target: "ch_archived" })).json.items).toEqual([first]);
  expect(new Set(await found({ agent: agent.id, limit: 1000 })).size).toBe(301);
});

test("targets leave with retention and receipts after searchable_for, but for an unknown outcome", async () => {
  const { gateway, agent } = world;
  const known = (await refunded(100, "ch_old")).receiptId;
  world.upstream.respond = (_received, response) => response.destroy();
  const unknown = (await refunded(100, "ch_old")).receiptId;
  await gateway.advanceClock(4 * HOUR);
  expect(await copiesOf("ch_old")).toBe(2);
  await gateway.advanceClock(2 * HOUR);
  await expect.poll(() => copiesOf("ch_old")).toBe(0);
  expect(await found({ agent: agent.id })).toEqual([unknown, known]);

  await gateway.advanceClock(5 * HOUR);
  await expect.poll(() => copiesOf(known)).toBe(0);
  expect(await found({ agent: agent.id })).toEqual([unknown]);
  expect((await agent.receipt(known)).id).toBe(known);
});
