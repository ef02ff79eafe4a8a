import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { STATES, startAt } from "../../releases/world.ts";
import { callerOf } from "../../support/caller.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { refund } from "../../support/payments-policy.ts";
import { d1, foundIds, settled } from "./support.ts";

test("what release 0.1.0 indexed is found among newer calls, and erased, and a rebuild packs it", async () => {
  const dir = temporaryDir();
  execFileSync("tar", ["-xzf", join(STATES, "0.1.0.tar.gz"), "-C", dir]);
  const notes = JSON.parse(readFileSync(join(dir, "notes.json"), "utf8"));
  const { gateway } = await startAt(notes.time, dir);
  onTestFinished(() => gateway.stop());
  const ordinary =
    "SELECT * FROM receipts WHERE outcome = 'succeeded' AND action_id IS NULL AND target IS NOT NULL";
  const [old] = await d1(gateway, ordinary);
  const agent = callerOf(gateway, notes.callers.agent);
  const { receiptId } = await settled(agent, refund(agent, 1, { charge: old.target }));

  async function expectEveryCall() {
    const { receipts } = await gateway.ledger();
    const own = receipts.filter(({ requester }) => requester === agent.id).map(({ id }) => id);
    expect(await foundIds(gateway, { agent: agent.id, limit: 1000 })).toEqual(own.reverse());
  }
  const onTarget = () => foundIds(gateway, { target: old.target, limit: 1000 });
  await expectEveryCall();
  const before = await onTarget();
  expect(before).toEqual(expect.arrayContaining([receiptId, old.id]));

  await gateway.admin.must("POST", "/ledger/erasures", { id: old.id, reason: "Asked to" });
  const left = before.filter((id) => id !== old.id);
  await expect.poll(onTarget).toEqual(left);

  await gateway.admin.must("POST", "/index/rebuild");
  await expectEveryCall();
  expect([await onTarget(), await d1(gateway, ordinary)]).toEqual([left, []]);
});
