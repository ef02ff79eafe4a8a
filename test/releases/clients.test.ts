// Every later release must pass this with every client in clients/.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { paymentsPolicy, usePayments } from "../support/payments.ts";
import { CLIENTS } from "./client-bundle.ts";

const world = usePayments(paymentsPolicy);
const refundOf = (amount) => ({ charge: "ch_1", amount });
const post = (amount) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(refundOf(amount)),
});
const received = () => world.upstream.received.map(({ body }) => JSON.parse(body));

describe.each(readdirSync(CLIENTS))("the client in %s", (file) => {
  let released = null;
  const connect = (more) =>
    new released.Countersign({ url: world.gateway.url, key: world.agent.key, ...more });
  const propose = (client, amount) =>
    client.propose({ upstream: "pay", method: "POST", path: "/v1/refunds", json: refundOf(amount) });

  beforeAll(async () => {
    // There it finds the packages that it imports.
    const path = join(import.meta.dirname, "../../node_modules/.cache", file.replace(/\.gz$/, ""));
    writeFileSync(path, gunzipSync(readFileSync(join(CLIENTS, file))));
    released = await import(path);
  });

  test("waits for an approval, sends the call once and reads its receipt", async () => {
    const client = connect({ onPending: ({ id }) => world.finance.approve(id) });
    const reply = await client.fetch("/proxy/pay/v1/refunds", post(9000));
    expect(await client.receipt(reply.headers.get("countersign-receipt"))).toMatchObject({
      execution_status: "succeeded",
      approvals: [{ approver: world.finance.id }],
    });
    expect(received()).toEqual([refundOf(9000)]);
  });

  test("proposes, executes and cancels, and throws a refusal", async () => {
    const client = connect();
    const [approved, cancelled] = [await propose(client, 9001), await propose(client, 9002)];
    await world.finance.approve(approved.id);
    expect((await client.wait(approved.id)).status).toBe("approved");
    expect((await client.execute(approved.id)).status).toBe(200);
    await expect(client.execute(cancelled.id)).rejects.toMatchObject({ code: "approval_pending" });
    expect((await client.cancel(cancelled.id)).status).toBe("cancelled");
    expect(received()).toEqual([refundOf(9001)]);
  });

  test("has a middleware that accepts today's assertion, once", async () => {
    await connect().fetch("/proxy/pay/v1/refunds", post(100));
    const verify = released.createVerifier({
      gateway: "acme",
      upstream: "pay",
      jwks: await world.gateway.jwks(),
    });
    const [{ url, method, headers, body }] = world.upstream.received;
    const arriving = () => new Request(world.upstream.url + url, { method, headers, body });
    expect(await verify(arriving())).toMatchObject({ agent: world.agent.id, operations: ["pay.refund"] });
    await expect(verify(arriving())).rejects.toMatchObject({ code: "assertion_replayed" });
  });
});
