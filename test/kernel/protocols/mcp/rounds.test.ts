import { expect, test } from "vitest";
import { addVerifier, codes, failuresOf, runVerifier, startWork } from "../../../features/work/support.ts";
import {
  connectClient,
  NEGOTIATING,
  pendingAction,
  refusalOf,
  textOf,
  underKill,
} from "./support/clients.ts";
import { shopPolicy, useShop } from "./support/shop.ts";
import { statelessCall } from "./support/wire.ts";

const world = useShop();
const large = { customer: "c_1", cents: 9000 };
const SURE = { confirm: { action: "accept", content: { sure: true } } };
const transfer = (more, given = large, agent = world.agent) =>
  statelessCall(agent, "shop", "transfer", given, more);
const answered = (requestState) => ({ requestState, inputResponses: SURE });

/** The state with which an approved transfer asks for its confirmation. */
async function askedTransfer(approver = world.approver) {
  await approver.approve(refusalOf((await transfer()).message.result).action_id);
  return (await transfer()).message.result.requestState;
}

test("a stateless client waits by itself through the policy's rounds, and is then told to come back", async () => {
  const client = await connectClient(world, NEGOTIATING, "brief");
  const { code, action_id } = refusalOf(await client.call("issue_credit", large));
  const waits = (await world.gateway.ledger()).receipts.filter((receipt) => receipt.action_id === action_id);
  expect([code, waits.length, world.shop.ran]).toEqual(["approval_pending", 4, []]);
});

test("an approval between two rounds runs the call once, and the upstream sees nothing of the waiting", async () => {
  const credit = (more) => statelessCall(world.agent, "brief", "issue_credit", large, more);
  const { result } = (await credit()).message;
  expect(result).toEqual({ resultType: "input_required", requestState: expect.any(String) });
  const { requestState } = result;
  await world.approver.approve(await pendingAction(world.agent));
  expect(textOf((await credit({ requestState })).message.result)).toBe("credit 9000");
  expect(textOf((await credit({ requestState })).message.result)).toMatch(/^ALREADY EXECUTED/);
  expect(world.shop.sent().map(({ params }) => Object.keys(params))).toEqual([
    ["name", "arguments", "_meta"],
  ]);
});

test("a client's accept is never an approval, and an approved call carries no answer that nobody asked for", async () => {
  const { requestState } = (await statelessCall(world.agent, "brief", "transfer", large)).message.result;
  const inputResponses = { ...SURE, approval: { action: "accept" } };
  const again = () =>
    statelessCall(world.agent, "brief", "transfer", large, { requestState, inputResponses });
  expect([(await again()).refusal, world.shop.received]).toEqual(["approval_pending", []]);
  await world.approver.approve(await pendingAction(world.agent));
  expect((await again()).message.result.inputRequests).toHaveProperty("confirm");
  expect([world.shop.sent()[0].params.inputResponses, world.shop.ran]).toEqual([undefined, []]);
});

test("of five copies of a continuation one goes out, with the upstream's own state and only the answers it asked for", async () => {
  const requestState = await askedTransfer();
  const more = { requestState, inputResponses: { ...SURE, cents: { action: "accept" } } };
  const replies = await Promise.all(Array.from({ length: 5 }, () => transfer(more)));
  expect(replies.map(({ refusal }) => refusal).sort()).toEqual([
    ...Array(4).fill("already_executed"),
    undefined,
  ]);
  expect(world.shop.ran).toEqual(["transfer 9000"]);
  expect(world.shop.sent()).toHaveLength(2);
  const { requestState: forwarded, inputResponses } = world.shop.sent()[1].params;
  expect([forwarded, inputResponses]).toEqual(["asked", SURE]);

  const last = await world.agent.receipt(replies.find(({ refusal }) => !refusal).receiptId);
  const { action_id, action_hash, approvals } = await world.agent.receipt(last.jti);
  expect(approvals).toMatchObject([{ approver: world.approver.id }]);
  expect(last).toMatchObject({ action_id, action_hash, approvals, verification_status: "verified" });
});

test("a continuation fits no other arguments, agent or spelling, and trying spends nothing", async () => {
  const requestState = await askedTransfer();
  expect((await transfer(answered(requestState), { ...large, cents: 9001 })).refusal).toBe("digest_mismatch");
  const forged = [
    await transfer(answered(requestState), large, await world.gateway.agent()),
    await transfer(answered(`A${requestState}`)),
    await transfer(answered("asked")),
  ];
  expect(forged.map(({ message }) => message.error.code)).toEqual([-32602, -32602, -32602]);
  expect(world.shop.sent()).toHaveLength(1);
  await transfer(answered(requestState));
  expect(world.shop.ran).toEqual(["transfer 9000"]);
});

test("a kill voids a continuation for good", async () => {
  const requestState = await askedTransfer();
  await underKill(world.gateway, { scope: `agent:${world.agent.id}` }, async () => {
    expect((await transfer(answered(requestState))).refusal).toBe("killed");
  });
  expect([(await transfer(answered(requestState))).refusal, world.shop.ran]).toEqual(["token_void", []]);
});

test("a continuation is void once its approver has been deactivated", async () => {
  const approver = await world.gateway.person();
  const requestState = await askedTransfer(approver);
  await world.gateway.admin.must("DELETE", `/principals/${approver.id}`);
  expect([(await transfer(answered(requestState))).refusal, world.shop.ran]).toEqual(["token_void", []]);
});

test("an allowed call cannot go on once the rules ask for approval of it", async () => {
  const small = { customer: "c_1", cents: 10 };
  const { requestState } = (await transfer({}, small)).message.result;
  const rule = `  - { id: watched, operations: [shop.transfer], agents: [${world.agent.id}], decision: REQUIRE_APPROVAL }`;
  await world.gateway.setPolicy(shopPolicy(world.shop.url, rule));
  expect([(await transfer(answered(requestState), small)).refusal, world.shop.ran]).toEqual([
    "token_void",
    [],
  ]);
});

test("a continuation stays spent across a restart, and an unspent one ends after 15 minutes", async () => {
  const spent = await askedTransfer();
  await transfer(answered(spent));
  const unspent = await askedTransfer();
  await world.gateway.restart();
  expect((await transfer(answered(spent))).refusal).toBe("already_executed");
  await world.gateway.advanceClock(15 * 60_000);
  expect((await transfer(answered(unspent))).refusal).toBe("token_expired");
  expect(world.shop.ran).toEqual(["transfer 9000"]);
});

test("in a work, the rounds of a call are one call, with the outcome of the last", async () => {
  for (const phase of [1, 2]) world.closers.push(runVerifier(await addVerifier(world.gateway), phase).stop);
  const small = { customer: "c_1", cents: 100 };
  async function attested(claimed) {
    const work = await startWork(world.agent);
    const first = await transfer({}, small);
    const send = () => transfer(answered(first.message.result.requestState), small);
    const rounds = [first, await send()];
    expect((await send()).refusal).toBe("already_executed");
    const claim = (round) => ({ operation: "shop.transfer", receipt_id: rounds[round].receiptId });
    return codes(failuresOf(await work.attest(claimed.map(claim))));
  }
  expect([await attested([1]), await attested([0])]).toEqual([[], []]);
  expect([await attested([0, 1]), await attested([])]).toEqual([["duplicate_claim"], ["omitted_call"]]);
  expect(world.shop.ran).toHaveLength(4);
});
