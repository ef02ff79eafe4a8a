import { expect, test } from "vitest";
import { openCheckpoint } from "../../../src/kernel/model/ledger/checkpoint.ts";
import { provesConsistency } from "../../../src/kernel/model/ledger/merkle.ts";
import { checkProof } from "../../../src/kernel/model/ledger/proof.ts";
import { verifyExport } from "../../../src/kernel/model/ledger/verify.ts";
import { HOUR } from "../../../src/kernel/model/time.ts";
import { trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { useStorage } from "../../kernel/ledger/support/storage.ts";
import { refund } from "../../support/payments.ts";

// The tests follow one ledger as it grows, so they run in order.
const world = useStorage();
const SHARD = "acme/shard-0";
const seen = {};

const keys = async () => trustKeys(await world.gateway.jwks());
const exported = async (query = "") =>
  (await world.gateway.admin.api("GET", `/ledger/export${query}`)).text.trimEnd().split("\n");
const content = async () => (await exported("?actions=true")).slice(0, -1);
async function checkpoint() {
  const { items } = await world.gateway.admin.must("GET", "/ledger/checkpoints");
  return openCheckpoint(items.find(({ ledger }) => ledger === SHARD).checkpoint, await keys());
}

test("entries stay in the shard until they are old enough", async () => {
  seen.early = await world.fillTo(100);
  seen.checkpoint = await checkpoint();
  await world.later();
  seen.middle = await world.fillTo(300);
  await world.later();
  expect(await world.shard()).toMatchObject({ entries: 300, checkpointed: 300, archived: 0 });
});

test("a crash at each step of archiving loses nothing", async () => {
  const before = await content();
  await world.r2("trouble", { down: true });
  await world.later(HOUR);
  for (const crash of ["put ledger/", "get ledger/", "put kept/", "get kept/"]) {
    for (const when of ["before", "after"]) {
      await world.r2("trouble", { crash, when });
      await expect(world.later()).rejects.toThrow();
      expect(await world.r2("trouble", { down: true })).toMatchObject({ crashed: true });
      expect(await content(), `${when} ${crash}`).toEqual(before);
    }
  }
});

test.each(["ledger/", "kept/"])(
  "nothing is pruned when R2 does not give back what was put under %s",
  async (garbles) => {
    await world.r2("trouble", { garbles });
    await world.later();
    expect(await world.shard()).toMatchObject({ archived: 0 });
    expect(world.gateway.logs.join()).toContain(`R2 did not give back ${garbles}`);
  },
);

test("with R2 failing calls go on, and the backlog drains once it is back", async () => {
  await world.r2("trouble", { down: true });
  seen.late = await world.fillTo(540);
  await world.later(2 * HOUR);
  expect((await refund(world.agent, 100)).status).toBe(200);
  expect(world.upstream.received).toHaveLength(241);
  const before = await content();
  expect(await world.shard()).toMatchObject({ entries: 541, checkpointed: 541, archived: 0 });

  await world.r2("trouble", {});
  await world.later();
  await expect.poll(world.shard).toMatchObject({ entries: 541, archived: 512 });
  expect(await world.sql("SELECT count(*) AS rows FROM entries")).toEqual([{ rows: 29 }]);
  expect(Object.keys(await world.r2("objects", "ledger/"))).toHaveLength(2);
  expect(await content()).toEqual(before);
});

test("after a crash that follows pruning, the ledger goes on where it was", async () => {
  await world.r2("trouble", { crash: "list", when: "before" });
  await expect(world.later(HOUR)).rejects.toThrow();
  await world.r2("trouble", {});
  await refund(world.agent, 100);
  const verdict = await verifyExport(await exported("?actions=true"), await keys(), [seen.checkpoint]);
  expect(verdict).toMatchObject({ ok: true, actions: 542, ledgers: [{}, { size: 542 }] });
});

test("archived and recent receipts are found by id, and proved with their action", async () => {
  for (const id of [seen.early[0], seen.middle[180], seen.late.at(-1)]) {
    expect(await world.finance.receipt(id)).toMatchObject({ id });
    const { text } = await world.finance.api("GET", `/receipts/${id}/proof`);
    expect(checkProof(text.split("\n"), await keys())).toMatchObject({
      receipt: { id },
      action: { target: "ch_filler" },
      checkpoint: { ledger: SHARD, size: 542 },
    });
  }
  expect((await world.finance.api("GET", `/receipts/${seen.early[50]}0`)).status).toBe(404);
});

test("the ledger is proved to extend a checkpoint whose entries are archived", async () => {
  const now = await checkpoint();
  const { proof } = await world.gateway.admin.must(
    "GET",
    `/ledger/consistency?ledger=${SHARD}&from=100&to=${now.size}`,
  );
  expect(provesConsistency(seen.checkpoint, now, proof)).toBe(true);
});

test("a period that begins and ends inside the archive has exactly its entries, and verifies", async () => {
  const receiptsOf = (lines) => lines.map((line) => JSON.parse(line)).flatMap(({ receipt }) => receipt ?? []);
  const all = receiptsOf(await exported());
  const ofShard = all.filter(({ id }) => id.startsWith("rcpt_0_"));
  const [since, until] = [ofShard[100].recorded_at, ofShard[400].recorded_at];
  const period = await exported(`?since=${since}&until=${until}`);
  expect(receiptsOf(period)).toEqual(
    all.filter(({ recorded_at }) => recorded_at >= since && recorded_at < until),
  );
  expect(await verifyExport(period, await keys(), [seen.checkpoint])).toMatchObject({
    ok: true,
    since,
    until,
  });

  const start = period.findIndex((line) => line.startsWith(`{"start":{"ledger":"${SHARD}"`));
  expect(await verifyExport(period.toSpliced(start + 1, 1), await keys())).toMatchObject({
    ok: false,
    index: 100,
  });
  const other = period.with(start, period[start].replace(/"frontier":\["..../, '"frontier":["AAAA'));
  expect((await verifyExport(other, await keys())).problem).toMatch(/do not match the ledger's checkpoint/);
  const tooLate = await verifyExport(await exported(`?since=${until}`), await keys(), [seen.checkpoint]);
  expect(tooLate.problem).toMatch(/starts after the earlier checkpoint/);
});

test("a follower gets every entry once, across the archive and the shard", async () => {
  const ids = [];
  for (let cursor = "", size = -1; size < ids.length; ) {
    size = ids.length;
    const { items, next } = await world.gateway.admin.must("GET", `/ledger/entries?cursor=${cursor}`);
    ids.push(...items.map(({ receipt }) => receipt.id));
    cursor = next;
  }
  expect(ids.sort()).toEqual((await world.gateway.ledger()).receipts.map(({ id }) => id).sort());
});

test("a segment that was changed in R2 is never served", async () => {
  const [[key, text]] = Object.entries(await world.r2("objects", "ledger/"));
  await world.r2("put", key, text.replace('"succeeded"', '"failed"'));
  expect((await world.finance.api("GET", `/receipts/${seen.early[0]}`)).refusal).toBe("unavailable");
  await world.r2("put", key, text);
});

test("large entries go into smaller segments, and every action survives", async () => {
  const json = { charge: "ch_large", amount: 1, note: "x".repeat(60_000) };
  await Promise.all(Array.from({ length: 40 }, () => world.agent.send("/proxy/pay/v1/refunds", { json })));
  await world.fillTo(770);
  await world.later(2 * HOUR);
  await expect.poll(world.shard).toMatchObject({ archived: 768 });
  const kept = Object.values(await world.r2("objects", "kept/"));
  expect(kept).toHaveLength(4);
  expect(Math.max(...kept.map((text) => text.length))).toBeLessThan(2.2e6);
  expect(await verifyExport(await exported("?actions=true"), await keys())).toMatchObject({
    ok: true,
    actions: 770,
  });
});

test("under a bucket lock, archiving goes on after a crash that follows the put", async () => {
  await world.r2("lock", "ledger/");
  await world.r2("trouble", { down: true });
  await world.fillTo(1030);
  await world.later(2 * HOUR);
  const before = await world.r2("objects", "ledger/");
  await world.r2("trouble", { crash: "put ledger/", when: "after" });
  await expect(world.later()).rejects.toThrow();
  expect(Object.keys(await world.r2("objects", "ledger/"))).toHaveLength(Object.keys(before).length + 1);
  await world.r2("trouble", {});
  await world.later();
  await expect.poll(world.shard).toMatchObject({ archived: 1024 });
  await world.gateway.ledger();
});
