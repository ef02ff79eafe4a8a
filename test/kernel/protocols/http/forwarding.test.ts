import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { callerOf } from "../../../support/caller.ts";
import { PAY_SECRET, paymentsPolicy, refund, usePayments } from "../../../support/payments.ts";

const LIMIT = 300_000;
const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: `
  - { id: small, operations: [small.any], decision: ALLOW }
  - { id: held, operations: [small.any], when: path.rest == "held", decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: slow, operations: [slow.any], decision: ALLOW }`,
  }).replace(
    "upstreams:",
    `upstreams:
  small:
    url: ${url}
    empty_writes: plain
    max_body: ${LIMIT}
    headers: { bind: [x-account], pass: [x-trace-*], drop: [x-noise] }
    operations: { any: { match: "* /{rest*}" } }
  slow: { url: "${url}", timeout: 1s, operations: { any: { match: "* /{rest*}" } } }`,
  ),
);
const receiptOf = (reply) => world.agent.receipt(reply.receiptId);

describe("a dropped socket", () => {
  const writes = [
    ["POST", "x"],
    ["POST", ""],
    ["PATCH", ""],
    ["PUT", "x"],
    ["PUT", ""],
    ["DELETE", undefined],
  ];

  test.each(writes)("after a %s of %j on a reused connection causes no second send", async (method, body) => {
    await world.agent.send("/proxy/pay/files/warm");
    world.upstream.reset();
    world.upstream.respond = (_, response) => response.destroy();
    const reply = await world.agent.send("/proxy/pay/files/x", { method, body });
    expect(world.upstream.received).toHaveLength(1);
    expect(reply).toMatchObject({
      status: 502,
      refusal: "outcome_unknown",
      headers: { "x-should-retry": "false" },
    });
    expect(reply.json.message).toContain("may have run");
    expect((await receiptOf(reply)).execution_status).toBe("unknown");
  });

  test("leaves an approval spent", async () => {
    const { token } = await world.approvedRefund();
    world.upstream.respond = (_, response) => response.destroy();
    const send = () => refund(world.agent, 9000, { headers: { "countersign-token": token } });
    expect([(await send()).refusal, (await send()).refusal]).toEqual(["outcome_unknown", "token_spent"]);
    expect(world.upstream.received).toHaveLength(1);
  });

  test("in the middle of a short reply is an unknown outcome, and not half a reply", async () => {
    world.upstream.respond = (_, response) =>
      response.writeHead(200, { "content-length": 100 }).write("half", () => response.destroy());
    const reply = await refund(world.agent, 1);
    expect(reply.refusal).toBe("outcome_unknown");
    expect(await receiptOf(reply)).toMatchObject({ execution_status: "unknown", upstream_status: 200 });
  });
});

test("a client that resets while the upstream works gets a receipt with the true outcome", async () => {
  const { id, token } = await world.approvedRefund();
  const working = new Promise((resolve) => {
    world.upstream.respond = (_, response) => resolve(response);
  });
  const headers = {
    authorization: `Bearer ${world.agent.key}`,
    "content-type": "application/json",
    "countersign-token": token,
  };
  const sent = request(`${world.gateway.url}/proxy/pay/v1/refunds`, {
    method: "POST",
    headers,
    agent: false,
  });
  sent.on("error", () => {}).end('{"charge":"ch_1","amount":9000}');
  const response = await working;
  sent.socket.resetAndDestroy();
  const { receipt_ids } = await world.agent.action(id);
  response.writeHead(201).end("done");
  expect(await world.agent.receipt(receipt_ids.at(-1))).toMatchObject({
    execution_status: "succeeded",
    upstream_status: 201,
  });
});

test("an upstream that says nothing in time gives a 504 and is hung up on; a reply that has begun may go on", async () => {
  let finish = null;
  world.upstream.respond = (_, response) => {
    finish = () => response.end(" and ended");
    response.write("begun");
  };
  const long = world.agent.send("/proxy/slow/long");
  await expect.poll(() => finish).not.toBeNull();

  let closed = null;
  world.upstream.respond = (_, response) => {
    closed = once(response, "close");
  };
  const reply = await world.agent.send("/proxy/slow/x", { body: "x" });
  expect(reply).toMatchObject({ status: 504, refusal: "outcome_unknown" });
  expect(reply.json.detail).toContain("within 1s");
  await closed;
  finish();
  expect((await long).text).toBe("begun and ended");
});

test("a 5xx is an unknown outcome for a write, and a failure for a read", async () => {
  world.upstream.respond = (_, response) => response.writeHead(500).end("oops");
  const replies = [await refund(world.agent, 1), await world.agent.send("/proxy/pay/v1/charges/ch_1")];
  expect(replies.map(({ status }) => status)).toEqual([500, 500]);
  const receipts = await Promise.all(replies.map(receiptOf));
  expect(receipts.map(({ execution_status }) => execution_status)).toEqual(["unknown", "failed"]);
});

describe("bodies", () => {
  const chunked = { "transfer-encoding": "chunked" };

  test("have a Content-Length upstream, also when they came in chunks or are empty", async () => {
    await world.agent.send("/proxy/small/x", { body: "hello", headers: chunked });
    await world.agent.send("/proxy/small/x", { method: "POST" });
    await world.agent.send("/proxy/small/x", { method: "PUT" });
    await world.agent.send("/proxy/small/x", { method: "DELETE" });
    const framing = world.upstream.received.map(({ headers }) => [
      headers["content-length"],
      headers["transfer-encoding"],
    ]);
    expect(framing).toEqual(["5", "0", "0", "0"].map((length) => [length, undefined]));
  });

  test.each([{}, chunked])(
    "go whole up to the limit, and get a 413 one byte over it (%j)",
    async (headers) => {
      const body = randomBytes(LIMIT + 1);
      expect((await world.agent.send("/proxy/small/x", { body: body.subarray(1), headers })).status).toBe(
        200,
      );
      const over = await world.agent.send("/proxy/small/x", { body, headers });
      expect(over).toMatchObject({ status: 413, refusal: "too_large" });
      expect(world.upstream.received.map((one) => one.body.equals(body.subarray(1)))).toEqual([true]);
    },
  );

  test("get their 413 before they have been sent", async () => {
    const headers = { authorization: `Bearer ${world.agent.key}`, "content-length": 50_000_000 };
    const sent = request(`${world.gateway.url}/proxy/small/x`, { method: "POST", headers, agent: false });
    sent.on("error", () => {}).flushHeaders();
    expect((await once(sent, "response"))[0].statusCode).toBe(413);
    sent.destroy();
  });

  test("wait for approval in R2 when they are large, and leave intact", async () => {
    const body = randomBytes(LIMIT);
    const id = (await world.agent.send("/proxy/small/held", { body })).json.error.action_id;
    const bucket = await world.gateway.runtime.miniflare.getR2Bucket("BUCKET", "countersign");
    expect((await bucket.list({ prefix: `held/${id}/` })).objects.map(({ size }) => size)).toContain(LIMIT);
    await world.finance.approve(id);
    await world.agent.api("POST", `/actions/${id}/execute`);
    expect(world.upstream.received.map((one) => one.body.equals(body))).toEqual([true]);
  });

  test("in multipart match their approval under a new boundary, and only with the same bytes", async () => {
    const upload = async (bytes) => {
      const form = new FormData();
      form.set("purpose", "evidence");
      form.set("file", new Blob([Uint8Array.from(bytes)]), "a.bin");
      const encoded = new Response(form);
      const headers = { "content-type": encoded.headers.get("content-type") };
      return world.agent.send("/proxy/small/held", { headers, body: await encoded.bytes() });
    };
    const id = (await upload([0xff, 0x00, 0xfe])).json.error.action_id;
    expect((await world.finance.action(id)).action.parameters.body).toMatchObject({
      purpose: "evidence",
      file: { filename: "a.bin", size: 3 },
    });
    await world.finance.approve(id);
    expect((await upload([0xff, 0x00, 0xfd])).refusal).toBe("approval_pending");
    expect((await upload([0xff, 0x00, 0xfe])).status).toBe(200);
    const [{ body, headers }, ...others] = world.upstream.received;
    const form = await new Response(body, {
      headers: { "content-type": headers["content-type"] },
    }).formData();
    expect([[...(await form.get("file").bytes())], others]).toEqual([[0xff, 0x00, 0xfe], []]);
  });
});

describe("headers", () => {
  test("that carry credentials or belong to one connection are never forwarded", async () => {
    const headers = {
      cookie: "a=b",
      "proxy-authorization": "Basic eDp5",
      "x-api-key": world.agent.key,
      "x-forwarded-for": "10.0.0.1",
      "countersign-reason": "because",
      "countersign-assertion": "made.up.here",
      connection: "close, x-request-id",
      "x-request-id": "1",
    };
    await refund(world.agent, 1, { headers });
    const [{ method, headers: got }] = world.upstream.received;
    expect([method, got.authorization]).toEqual(["POST", `Bearer ${PAY_SECRET}`]);
    expect(Object.keys(got).sort()).toEqual([
      "authorization",
      "content-length",
      "content-type",
      "countersign-assertion",
      "host",
    ]);
    expect(got["countersign-assertion"]).not.toBe("made.up.here");
  });

  test("that nobody has listed are refused, with the line that would admit them", async () => {
    const reply = await refund(world.agent, 1, { headers: { "X-Account": "acct_2" } });
    expect(reply.refusal).toBe("bad_request");
    expect(reply.json.detail).toContain("headers: { bind: [x-account] }");
    expect(world.upstream.received).toEqual([]);
  });

  test("that are bound count for an approval, and passed ones do not", async () => {
    const send = (account, trace) =>
      world.agent.send("/proxy/small/held", {
        headers: { "x-account": account, "x-trace-id": trace, "x-noise": "1" },
      });
    await world.finance.approve((await send("a", "1")).json.error.action_id);
    expect([(await send("b", "1")).status, (await send("a", "2")).status]).toEqual([428, 200]);
    const [{ headers }] = world.upstream.received;
    expect([headers["x-account"], headers["x-trace-id"], headers["x-noise"]]).toEqual(["a", "2", undefined]);
  });

  test("the agent's key is refused wherever else it turns up", async () => {
    const { key } = world.agent;
    const request = { upstream: "small", method: "POST", path: "/x", body: key };
    const otherKey = await world.gateway.admin.must("POST", `/principals/${world.agent.id}/keys`);
    const { id } = await callerOf(world.gateway, otherKey).must("POST", "/actions", { request });
    const replies = [
      await world.agent.api("POST", "/actions", { request }),
      await world.agent.api("POST", `/actions/${id}/execute`),
      await world.agent.send(`/proxy/small/x?access_token=${key}`),
      await world.agent.send("/proxy/small/x", { json: { api_key: key } }),
      await world.agent.send("/proxy/small/x", { headers: { "x-trace-key": key } }),
    ];
    expect(replies.map(({ refusal }) => refusal)).toEqual(Array(5).fill("bad_request"));
    expect(world.upstream.received).toEqual([]);
    expect((await world.gateway.ledger()).text).not.toContain(key);
  });
});
