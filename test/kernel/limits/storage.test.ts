import { expect, test } from "vitest";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";
import { inLanes } from "../support/connections.ts";

const HELD = `  - { id: held, operations: [pay.files], when: 'path.rest.startsWith("held")', decision: REQUIRE_APPROVAL, approvers: { role: finance } }`;
// One shard, so that every agent shares it.
const world = usePayments((url) => paymentsPolicy(url, { rules: HELD }), { vars: { SHARDS: "1" } });
const MIB = 1024 * 1024;

const propose = (request, agent = world.agent) => agent.api("POST", "/actions", { request });
const file = (name, body) => ({
  upstream: "pay",
  method: "PUT",
  path: `/files/${name}`,
  headers: { "content-type": "text/plain" },
  body,
});
const sendFile = (name, body) =>
  world.agent.send(`/proxy/pay/files/${name}`, {
    method: "PUT",
    body,
    headers: { "content-type": "text/plain" },
  });
const limited = (words) => ({ status: 429, refusal: "rate_limited", text: expect.stringContaining(words) });

test("an agent may have 1,000 open actions, and executing or cancelling one makes room for one", async () => {
  const replies = await inLanes(1010, 16, (index) => propose(refundRequest(index)));
  const ids = replies.filter(({ status }) => status === 200).map(({ json }) => json.id);
  expect(ids).toHaveLength(1000);
  expect(replies.filter(({ status }) => status !== 200)).toMatchObject(
    Array(10).fill(limited("1000 open actions")),
  );
  expect(await refund(world.agent, 9000)).toMatchObject(limited("1000 open actions"));
  expect(world.upstream.received).toEqual([]);

  expect((await refund(world.agent, 4000)).status).toBe(200);
  expect((await propose(refundRequest(1), await world.gateway.agent())).status).toBe(200);
  for (const verb of ["execute", "cancel"]) {
    await world.agent.must("POST", `/actions/${ids.pop()}/${verb}`, verb === "cancel" ? {} : undefined);
    const more = [await propose(refundRequest(1, `${verb}_1`)), await propose(refundRequest(1, `${verb}_2`))];
    expect(more.map(({ status }) => status)).toEqual([200, 429]);
  }
  expect(world.upstream.received).toHaveLength(2);
});

test("an agent's open actions may hold 64 MiB, whether allowed or waiting", async () => {
  const body = "x".repeat(9 * MIB);
  const { id } = (await propose(file("allowed", body))).json;
  for (let index = 0; index < 6; index++) expect((await sendFile(`held-${index}`, body)).status).toBe(428);
  expect(await sendFile("held-more", body)).toMatchObject(limited("64 MiB"));
  expect(await propose(file("more", body))).toMatchObject(limited("64 MiB"));
  expect((await sendFile("held-0", body)).status).toBe(428);
  expect((await sendFile("held-small", "x")).status).toBe(428);
  expect((await propose(file("more", body), await world.gateway.agent())).status).toBe(200);
  expect(world.upstream.received).toEqual([]);

  await world.agent.must("POST", `/actions/${id}/execute`);
  expect((await sendFile("held-more", body)).status).toBe(428);
  expect(world.upstream.received.map(({ text }) => text === body)).toEqual([true]);
});

test("past 64 MiB in the shard, closed actions included, an agent's requests go to R2 and run from there", async () => {
  const bodyOf = (name) => String(name).padEnd(120_000, "x");
  await inLanes(570, 8, async (index) => {
    const id = (await sendFile("held", bodyOf(index))).json.error.action_id;
    await world.agent.must("POST", `/actions/${id}/cancel`, {});
  });
  const bucket = await world.gateway.runtime.miniflare.getR2Bucket("BUCKET", "countersign");
  const isInR2 = async (id) => (await bucket.head(`held/${id}/body`)) !== null;
  const [{ bytes }] = await world.gateway.runSql(
    "shard-0",
    "SELECT total(bytes) AS bytes FROM held WHERE agent = ?",
    world.agent.id,
  );
  expect(bytes).toBeGreaterThan(63 * MIB);
  expect(bytes).toBeLessThanOrEqual(64 * MIB);

  const waiting = (await sendFile("held", bodyOf("waiting"))).json.error.action_id;
  const proposed = (await propose(file("allowed", bodyOf("proposed")))).json.id;
  const small = (await propose(refundRequest(1))).json.id;
  const neighbours = (await propose(file("allowed", bodyOf("other")), await world.gateway.agent())).json.id;
  expect(await Promise.all([waiting, proposed, small, neighbours].map(isInR2))).toEqual([
    true,
    true,
    false,
    false,
  ]);
  await world.finance.approve(waiting);
  for (const id of [waiting, proposed]) await world.agent.must("POST", `/actions/${id}/execute`);
  expect(world.upstream.received.map(({ text }) => text)).toEqual([bodyOf("waiting"), bodyOf("proposed")]);
});
