import { expect, onTestFinished, test, vi } from "vitest";
import { Countersign } from "../../src/client/client.ts";
import { paymentsPolicy, refundRequest, usePayments } from "../support/payments.ts";

const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: "  - { id: own, operations: [pay.refund], when: body.charge != session.charge, decision: BLOCK }",
    more: "sessions: { roles: [support] }",
  }).replace("amount: body.amount", `amount: body.amount\n        currency: '"USD"'`),
);

const client = (options = {}) =>
  new Countersign({ url: world.gateway.url, key: world.agent.key, ...options });
const context = { charge: "ch_1" };
const received = () => world.upstream.received.map(({ text }) => text);
const refund = (gateway, amount, charge) => {
  const { method, headers, body } = refundRequest(amount, charge);
  return gateway.fetch("/proxy/pay/v1/refunds", { method, headers, body });
};

test("a session's client keeps the options, is confined to its context, and stops when the session ends", async () => {
  const pending = [];
  const gateway = client({ onPending: (action) => pending.push(action) && world.finance.approve(action.id) });
  const { id, key } = await gateway.startSession({ context });
  const confined = gateway.withKey(key);
  const reply = await refund(confined, 9000);
  expect(pending).toMatchObject([{ session: id, amount: "9000", currency: "USD" }]);
  expect((await confined.receipt(reply.headers.get("countersign-receipt"))).session).toBe(id);
  expect((await refund(confined, 1, "ch_2")).headers.get("countersign-refusal")).toBe("policy_blocked");
  await expect(confined.startSession()).rejects.toMatchObject({ code: "forbidden" });
  await gateway.endSession(id);
  expect([(await refund(confined, 1)).status, received()]).toEqual([401, [refundRequest(9000).body]]);
});

test("a session lasts for the seconds or the duration that is asked for, up to a day", async () => {
  for (const expiresIn of [1800, "30m"]) {
    const before = Date.now();
    const started = Date.parse((await client().startSession({ expiresIn })).expires_at) - 1_800_000;
    expect(started).toBeGreaterThan(before - 60_000);
    expect(started).toBeLessThan(Date.now() + 60_000);
  }
  await expect(client().startSession({ expiresIn: "25h" })).rejects.toMatchObject({ code: "bad_request" });
});

test("a call that is approved after its session has ended is resumed with the agent's own key, and by no other session", async () => {
  const gateway = client();
  const [first, second] = [await gateway.startSession({ context }), await gateway.startSession({ context })];
  const call = await gateway.withKey(first.key).startCall("call-1", refundRequest(9000));
  await gateway.endSession(first.id);
  await world.finance.approve(call.actionId);
  await expect(gateway.withKey(second.key).resumeCall(call)).rejects.toMatchObject({ code: "not_found" });
  expect([await gateway.resumeCall(call), received()]).toEqual([
    { status: "succeeded", text: '{"ok":true}', actionId: call.actionId },
    [refundRequest(9000).body],
  ]);
});

test("a missing session key does not fall back on the agent's own", () => {
  vi.stubEnv("COUNTERSIGN_KEY", world.agent.key);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(() => client().withKey(undefined)).toThrow("Give a key.");
});
