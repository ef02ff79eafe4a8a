import { expect, test } from "vitest";
import { factsPolicy, requestsTo, serveData } from "../../kernel/facts/support.ts";
import { callerOf } from "../../support/caller.ts";
import { usePayments } from "../../support/payments.ts";

const world = usePayments((url) => factsPolicy(url).replace(/^ {4}url: .*$/gm, "$&\n    mode: observe"));

test("observe mode reads facts, context and memory, stops nothing, and lets replay show what enforcing would do", async () => {
  const { agent, gateway, upstream } = world;
  serveData(upstream, {
    "/pay/charges/ch_1": { amount: 900, currency: "usd", customer: "cus_1" },
    "/pay/charges/ch_down": (response) => response.writeHead(503).end(),
    "/crm/tickets/1": {},
  });
  const session = async (customer) =>
    callerOf(gateway, await agent.must("POST", "/sessions", { context: { customer } }));
  const [own, other] = [await session("cus_1"), await session("cus_2")];
  const replies = [
    await own.send("/proxy/pay/refunds", { json: { charge: "ch_1" } }),
    await other.send("/proxy/pay/refunds", { json: { charge: "ch_1" } }),
    await own.send("/proxy/pay/refunds", { json: { charge: "ch_down" } }),
    await own.send("/proxy/crm/tickets/1"),
    await own.send("/proxy/crm/mail", { json: { to: "a@example.com" } }),
  ];
  const receipts = await Promise.all(replies.map(({ receiptId }) => agent.receipt(receiptId)));
  expect(receipts.map(({ details }) => details?.observed ?? null)).toEqual([
    null,
    "BLOCK",
    "BLOCK",
    null,
    "REQUIRE_APPROVAL",
  ]);
  expect(requestsTo(upstream).filter((line) => line.startsWith("POST"))).toHaveLength(4);
  expect(
    await gateway.admin.must("POST", "/policy/replay", { policy: factsPolicy(upstream.url) }),
  ).toMatchObject({
    judged: 4,
    changed: 2,
    unjudged: 1,
  });
});
