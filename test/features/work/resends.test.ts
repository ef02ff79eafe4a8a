import { expect, test } from "vitest";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { addVerifier, integrity, runVerifier, startWork } from "./support.ts";

const world = usePayments((url) => paymentsPolicy(url).replace("sensitivity: 10", "idempotent: true"));

test("a call that was recovered by a resend and then replayed is one call, which its last receipt bears out", async () => {
  const { agent, gateway, upstream } = world;
  const work = await startWork(agent);
  const statuses = [500, 200];
  upstream.respond = (_received, response) => response.writeHead(statuses.shift()).end("{}");
  const send = () => refund(agent, 100, { headers: { "idempotency-key": "k" } });
  await agent.receipt((await send()).receiptId);
  await send();
  const { receiptId } = await send();
  const submitted = await work.submit([{ operation: "pay.refund", target: "ch_1", receipt_id: receiptId }]);
  await (await addVerifier(gateway)).give(work.id, integrity(submitted));
  const verifier = runVerifier(await addVerifier(gateway), 2);
  const { json } = await agent
    .api("GET", `/work/${work.id}`, undefined, { prefer: "wait=30" })
    .finally(verifier.stop);
  expect([json.status, json.reason, upstream.received.length]).toEqual(["verified", null, 2]);
});
