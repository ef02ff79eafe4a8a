import { deflateRawSync, gzipSync } from "node:zlib";
import Stripe from "stripe";
import { expect, test } from "vitest";
import { rawRequest } from "../../../support/caller.ts";
import { usePayments } from "../../../support/payments.ts";
import { post, toolCall } from "../mcp/support/wire.ts";

const policy = (url) => `
gateway: acme
upstreams:
  api:
    url: ${url}
    key_in: { header: x-vault-token }
    operations:
      any: { match: "* /{rest*}" }
      orders: { match: GET /orders, type: read }
      card: { match: POST /cards, hide: [number] }
  tools: { protocol: mcp, url: "${url}", operations: { card: { hide: [number] } } }
  stripe: { preset: stripe, url: "${url}", credential: { secret: UPSTREAM_PAY } }
rules:
  - { id: all, operations: ["*", tools.other], decision: ALLOW }
risk: { approval_at: 101 }
`;
const world = usePayments(policy);
const send = (path, options) => world.agent.send(`/proxy/api${path}`, options);
const statusOf = async ({ receiptId }) => (await world.agent.receipt(receiptId)).execution_status;
const JSON_TYPE = { "content-type": "application/json" };

function answerWith(status, headers, body) {
  world.upstream.respond = (_received, response) => response.writeHead(status, headers).end(body);
}

test.each([
  [303, "succeeded", 1],
  [307, "failed", 2],
  [308, "failed", 2],
])("a write that is answered with a %i has %s", async (status, outcome, sent) => {
  answerWith(status, { location: "/orders/" });
  const order = () => send("/orders", { json: {}, headers: { "idempotency-key": "k" } });
  expect(await statusOf(await order())).toBe(outcome);
  expect([(await order()).status, world.upstream.received.length]).toEqual([status, sent]);
  expect(await statusOf(await send("/orders"))).toBe("succeeded");
});

test("Stripe's SDK recovers a refund whose reply is cut off in the middle of a chunked body", async () => {
  const { key } = await world.gateway.agent(undefined, { upstream: "stripe" });
  const { hostname: host, port } = new URL(world.gateway.url);
  world.upstream.respond = (_received, response) => {
    response.writeHead(200, JSON_TYPE);
    if (world.upstream.received.length === 1) response.write('{"id":', () => response.socket.end());
    else response.end('{"id":"re_1"}');
  };
  const stripe = new Stripe(key, { host, port, protocol: "http" });
  expect((await stripe.refunds.create({ charge: "ch_1", amount: 1 })).id).toBe("re_1");
  const keys = world.upstream.received.map(({ headers }) => headers["idempotency-key"]);
  expect(keys).toEqual([expect.any(String), keys[0]]);
});

test.each([
  ["cannot be decompressed", { "content-encoding": "deflate" }, () => deflateRawSync('{"number":"4242"}')],
  ["is too large", {}, () => `{"number":"4242"}${" ".repeat(17 * 2 ** 20)}`],
  ["unfolds to too much", { "content-encoding": "gzip" }, () => gzipSync(Buffer.alloc(17 * 2 ** 20, " "))],
])(
  "a reply with hidden members that %s is withheld, with word that the call ran",
  async (_, headers, body) => {
    answerWith(200, { ...JSON_TYPE, ...headers }, body());
    const reply = await send("/cards", { json: {} });
    expect(reply.json.message).toMatch(/^ALREADY EXECUTED: The call ran/);
    expect([await statusOf(reply), world.upstream.received.length]).toEqual(["succeeded", 1]);
  },
);

test("the upstream's URLs lead through the gateway, wherever they stand in a header", async () => {
  const headersAt = (base) => ({
    refresh: `0; url=${base}/jobs/1`,
    "x-next": `<${base}/jobs?page=2>; rel="next"`,
    "x-parts": `${base}/a, ${base}/b?ids=1,2`,
  });
  answerWith(202, headersAt(world.upstream.url));
  expect((await send("/jobs", { json: {} })).headers).toMatchObject(
    headersAt(`${world.gateway.url}/proxy/api`),
  );
});

test("other vendors' tracing, telemetry and version headers need no line in the policy", async () => {
  const each = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "1"]));
  const forwarded = each(
    "uber-trace-id newrelic elastic-apm-traceparent client-request-id x-fern-language x-idempotency-key revision openai-beta",
  );
  const dropped = each("postman-token x-ms-useragent x-client-info");
  expect((await send("/x", { headers: { ...forwarded, ...dropped } })).status).toBe(200);
  const [{ headers }] = world.upstream.received;
  expect(headers).toMatchObject(forwarded);
  expect(Object.keys(dropped).filter((name) => name in headers)).toEqual([]);
});

test("a key is taken after Basic or a name, and from two places at once, and is never forwarded", async () => {
  const { key } = world.agent;
  for (const headers of [
    { authorization: `Basic ${key}` },
    { authorization: `key=${key}` },
    { authorization: `Bearer ${key}`, "x-vault-token": key },
  ])
    expect((await rawRequest(world.gateway.url, "/proxy/api/x", { headers })).status).toBe(200);
  expect(world.upstream.received).toHaveLength(3);
  expect(JSON.stringify(world.upstream.received)).not.toContain(key);
});

test("a part may give its file name first, and call its charset ascii or Cp1252", async () => {
  const form = (head, value = "plain") => ({
    headers: { "content-type": "multipart/form-data; boundary=b" },
    body: `--b\r\nContent-Disposition: form-data; ${head}\r\n\r\n${value}\r\n--b--\r\n`,
  });
  const labelled = (charset) => `name="a"\r\nContent-Type: text/plain; charset=${charset}`;
  const clear = [form('filename="a.txt"; name="a"'), form(labelled("ascii")), form(labelled("Cp1252"))];
  for (const one of clear) expect((await send("/form", one)).status).toBe(200);
  for (const one of [
    form('filename="a; name=b"; name="a"'),
    form('filename="a"; name="a"; filename="b"'),
    form(labelled("Cp1252"), "café"),
  ])
    expect((await send("/form", one)).refusal).toBe("ambiguous_request");
  expect(world.upstream.received.map(({ text }) => text)).toEqual(clear.map(({ body }) => body));
});

test("a range from the middle of a compressed file is relayed as it came", async () => {
  const part = gzipSync("x".repeat(99)).subarray(5, 15);
  answerWith(206, { "content-encoding": "gzip", "content-range": "bytes 5-14/24" }, part);
  const reply = await world.agent.send("/proxy/stripe/v1/files/f", { headers: { range: "bytes=5-14" } });
  expect([reply.status, reply.headers["content-encoding"], reply.bytes]).toEqual([206, "gzip", part]);
});

test("members are hidden in JSON that was encoded twice", async () => {
  answerWith(200, JSON_TYPE, JSON.stringify('{"number":"4242"}'));
  expect((await send("/cards", { json: {} })).json).toBe('{"number":"[hidden]"}');
});

test.each([
  ["application/json", (message) => message],
  ["text/event-stream", (message) => `data: ${message}\n\n`],
])(
  "an MCP result that is compressed unasked, as %s, is read and has its members hidden",
  async (type, frame) => {
    const resultWith = (number) => ({ content: [{ type: "text", text: JSON.stringify({ number }) }] });
    world.upstream.respond = ({ text }, response) => {
      const message = JSON.stringify({ jsonrpc: "2.0", id: JSON.parse(text).id, result: resultWith("4242") });
      response
        .writeHead(200, { "content-type": type, "content-encoding": "gzip" })
        .end(gzipSync(frame(message)));
    };
    for (const [tool, number] of [
      ["card", "[hidden]"],
      ["other", "4242"],
    ]) {
      const reply = await post(world.agent, "tools", toolCall(tool, {}));
      expect([reply.message.result, await statusOf(reply)]).toEqual([resultWith(number), "succeeded"]);
    }
  },
);

test("what other hosts and their proxies add to an MCP call is dropped", async () => {
  const names = ["openai-conversation-id", "x-ms-correlation-id", "x-azure-ref", "cloudfront-viewer-country"];
  answerWith(200, JSON_TYPE, JSON.stringify({ jsonrpc: "2.0", id: 1, result: { content: [] } }));
  const headers = Object.fromEntries(names.map((name) => [name, "1"]));
  await post(world.agent, "tools", toolCall("other", {}), { headers });
  expect(world.upstream.received.map((one) => names.filter((name) => name in one.headers))).toEqual([[]]);
});

test.each([null, "another"])("an MCP result under the id %s has its members hidden too", async (id) => {
  const result = { structuredContent: { number: "4242" }, content: [] };
  answerWith(200, JSON_TYPE, JSON.stringify({ jsonrpc: "2.0", id, result }));
  const { message } = await post(world.agent, "tools", toolCall("card", {}));
  expect(message.result.structuredContent).toEqual({ number: "[hidden]" });
});
