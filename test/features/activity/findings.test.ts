import { expect, test } from "vitest";
import { hashBytes } from "../../../src/kernel/model/hash.ts";
import { countersign } from "../../support/cli.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { foundIds, indexed, settled, shardOfReceipt } from "./support.ts";

const world = usePayments();
const found = (outcome) => foundIds(world.gateway, { agent: world.agent.id, outcome });
const finding = (id, body = { found: "executed", comment: "Seen as re_1" }, by = world.gateway.admin) =>
  by.api("POST", `/receipts/${id}/finding`, body);

async function lostCall() {
  world.upstream.respond = (_received, response) => response.destroy();
  return (await settled(world.agent, refund(world.agent, 100))).receiptId;
}

test("a finding is a new receipt: the unknown one is unchanged, and leaves the list", async () => {
  const [checked, open] = [await lostCall(), await lostCall()];
  const before = await world.agent.receipt(checked);
  expect(await found("unknown")).toEqual([open, checked]);
  const reply = await finding(checked);
  expect(reply.json).toMatchObject({
    id: reply.receiptId,
    operation: "gate.finding",
    requester: "admin",
    supersedes: checked,
    request_digest: before.request_digest,
    details: { receipt_id: checked, found: "executed", comment_hash: hashBytes("Seen as re_1") },
  });
  expect([await found("unknown"), await found("resolved")]).toEqual([[open], [checked]]);
  expect((await world.gateway.ledger()).receipts).toEqual(expect.arrayContaining([before, reply.json]));
  expect(world.upstream.received).toHaveLength(2);

  await world.gateway.admin.must("POST", "/index/rebuild");
  expect([await found("unknown"), await found("resolved")]).toEqual([[open], [checked]]);
});

test("repeating a finding adds nothing, and a correction supersedes it", async () => {
  const id = await lostCall();
  const [first, repeat] = await Promise.all([finding(id), finding(id)]);
  expect(repeat.json).toEqual(first.json);
  const correction = await finding(id, { found: "not_executed", comment: "re_1 was another refund" });
  expect(correction.json).toMatchObject({ supersedes: first.json.id, details: { receipt_id: id } });
});

test("a finding is refused for a known outcome, without a comment, and from the wrong people", async () => {
  const known = await settled(world.agent, refund(world.agent, 100));
  const id = await lostCall();
  expect((await finding(known.receiptId)).refusal).toBe("conflict");
  expect((await finding("rcpt_0_none")).refusal).toBe("not_found");
  expect((await finding(id, { found: "executed", comment: " " })).refusal).toBe("bad_request");
  for (const caller of [world.agent, world.finance])
    expect((await finding(id, undefined, caller)).refusal).toBe("forbidden");
  expect(await found("unknown")).toEqual([id]);
});

test("the CLI lists unknown outcomes and records a finding", async () => {
  const id = await lostCall();
  await indexed(world.gateway);
  expect((await countersign(["receipts", "unknown"], world)).stdout).toContain(id);
  const resolve = (...flags) =>
    countersign(["receipts", "resolve", id, "-m", "No refund there", ...flags], world);
  expect((await resolve()).code).toBe(2);
  expect((await resolve("--not-executed", "--json")).json.details.found).toBe("not_executed");
  await indexed(world.gateway);
  const { stdout } = await countersign(["receipts", "--outcome", "resolved"], world);
  expect(stdout).toMatch(new RegExp(`${id} .* resolved`));
});

test("an outcome that arrives late resolves its receipt by itself", async () => {
  const hanging = [];
  world.upstream.respond = (_received, response) => hanging.push(response);
  const shard = shardOfReceipt((await refund(world.agent, 9000)).receiptId);
  const call = refund(world.agent, 100);
  await expect.poll(() => hanging).toHaveLength(1);
  await world.gateway.advanceClock(121_000);
  await world.gateway.runAlarm(shard);
  const [id] = await found("unknown");
  hanging[0].end("{}");
  expect((await call).receiptId).toBe(id);
  await expect.poll(() => found("succeeded")).toEqual([`${id}_late`]);
  expect(await found("unknown")).toEqual([]);
  expect((await finding(id)).json.detail).toContain(`${id}_late`);
});
