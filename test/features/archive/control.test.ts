import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openCheckpoint } from "../../../src/kernel/model/ledger/checkpoint.ts";
import { provesConsistency } from "../../../src/kernel/model/ledger/merkle.ts";
import { checkProof } from "../../../src/kernel/model/ledger/proof.ts";
import { HOUR } from "../../../src/kernel/model/time.ts";
import { trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { useStorage } from "../../kernel/ledger/support/storage.ts";
import { refund } from "../../support/payments.ts";
import { foundIds } from "../activity/support.ts";

// The tests follow one ledger as it grows, so they run in order.
const world = useStorage();
const CONTROL = "acme/control";
const seen = {};

const keys = async () => trustKeys(await world.gateway.jwks());
const firstRow = async () =>
  (await world.gateway.runSql("control", "SELECT min(position) AS at FROM entries"))[0].at;
const register = (id) => world.gateway.admin.api("POST", "/principals", { id, kind: "agent" });
async function checkpoint() {
  const { items } = await world.gateway.admin.must("GET", "/ledger/checkpoints");
  return openCheckpoint(items.find(({ ledger }) => ledger === CONTROL).checkpoint, await keys());
}

/** Copies Control's files to a backup, or back from it. */
const copyControl = (name, direction) =>
  world.gateway.restart({
    meanwhile() {
      const state = join(world.gateway.dir, "state");
      const folder = readdirSync(state, { recursive: true }).find((path) => path.endsWith("-Control"));
      const places = [join(state, folder), join(world.gateway.dir, name)];
      const [from, to] = direction === "back" ? places.reverse() : places;
      rmSync(to, { recursive: true, force: true });
      cpSync(from, to, { recursive: true });
    },
  });

test("Control's old entries move to R2, and the export stays the same", async () => {
  seen.receiptId = (await register("early")).receiptId;
  seen.checkpoint = await checkpoint();
  expect((await refund(world.agent, 100)).status).toBe(200);
  for (let count = 0; count < 260; count++) await register(`bot-${count}`);
  await world.later();
  expect(await firstRow()).toBe(0);
  await copyControl("unarchived");

  const before = (await world.gateway.ledger()).lines.slice(0, -1);
  await world.later(2 * HOUR);
  await expect.poll(firstRow).toBe(256);
  expect(Object.keys(await world.r2("objects", `ledger/${CONTROL}/`))).toHaveLength(1);
  expect((await world.gateway.ledger()).lines.slice(0, -1)).toEqual(before);
});

test("an archived receipt is proved, and found by a rebuilt index", async () => {
  const { admin } = world.gateway;
  const { text } = await admin.api("GET", `/receipts/${seen.receiptId}/proof`);
  expect(checkProof(text.split("\n"), await keys())).toMatchObject({
    receipt: { details: { principal: "early" } },
  });
  const now = await checkpoint();
  const { proof } = await admin.must(
    "GET",
    `/ledger/consistency?ledger=${CONTROL}&from=${seen.checkpoint.size}&to=${now.size}`,
  );
  expect(provesConsistency(seen.checkpoint, now, proof)).toBe(true);
  await admin.must("POST", "/index/rebuild");
  expect(await foundIds(world.gateway, { operation: "gate.principal.register", limit: 1000 })).toContain(
    seen.receiptId,
  );
});

test("a restart is not taken for a restore, and a restore to after the archiving is found", async () => {
  await copyControl("archived");
  expect((await refund(world.agent, 100)).status).toBe(200);
  await world.gateway.admin.must("POST", "/kills", { scope: "all", reason: "Will be lost." });
  expect((await refund(world.agent, 100)).refusal).toBe("killed");
  await copyControl("archived", "back");
  expect((await refund(world.agent, 100)).text).toContain("restored from a backup");
  expect(world.upstream.received).toHaveLength(1);
});

test("so is one to before it, and the segment that is in a locked bucket already is then taken over", async () => {
  await copyControl("unarchived", "back");
  await world.r2("lock", "ledger/");
  expect((await refund(await world.gateway.agent(), 100)).text).toContain("restored from a backup");
  await world.gateway.admin.must("POST", "/ledger/recover", { reason: "A drill." });
  await world.later(3 * HOUR);
  await expect.poll(firstRow).toBe(256);
  await world.gateway.ledger();
  expect((await refund(await world.gateway.agent(), 100)).status).toBe(200);
});
