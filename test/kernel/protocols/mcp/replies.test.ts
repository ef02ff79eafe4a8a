import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { startGateway } from "../../../support/gateway.ts";
import { startUpstream } from "../../../support/upstream.ts";
import { refusalOf, textOf } from "./support/clients.ts";
import { ACCEPT, post, toolCall } from "./support/wire.ts";

const SECRET = "raw_secret_0123456789";
const EVENTS = { "content-type": "text/event-stream" };
const JSON_TYPE = { "content-type": "application/json" };
const world = {};

beforeAll(async () => {
  world.upstream = await startUpstream();
  world.gateway = await startGateway({
    vars: { UPSTREAM_RAW: SECRET },
    policy: `
gateway: acme
upstreams:
  raw: { protocol: mcp, url: "${world.upstream.url}/mcp", credential: { type: bearer, secret: UPSTREAM_RAW } }
rules: [{ id: work, operations: [raw.work], decision: ALLOW }]`,
  });
});

beforeEach(async () => {
  world.upstream.reset();
  world.agent = await world.gateway.agent();
});

afterAll(async () => {
  await world.gateway?.stop();
  world.upstream?.close();
});

const answer = (result) => JSON.stringify({ jsonrpc: "2.0", id: 1, result });
const DONE = { content: [{ type: "text", text: "Done: é" }] };
const TOOLS = { tools: [{ name: "work" }, { name: "hidden" }], nextCursor: "2", cacheScope: "public" };
const SHOWN = { tools: [{ name: "work" }], nextCursor: "2", cacheScope: "private" };
const work = (options) => post(world.agent, "raw", toolCall("work", {}), options);
const list = () => post(world.agent, "raw", { id: 1, method: "tools/list" });
const statusOf = async ({ receiptId }) => (await world.agent.receipt(receiptId)).execution_status;

function answerWith(status, headers, body) {
  world.upstream.respond = (_, response) => response.writeHead(status, headers).end(body);
}

/** A streamed reply, and the upstream's end of it, which the test writes. */
async function openStream(init) {
  const upstream = Promise.withResolvers();
  world.upstream.respond = (_, response) => {
    response.writeHead(200, EVENTS).flushHeaders();
    upstream.resolve(response);
  };
  const headers = { ...ACCEPT, ...JSON_TYPE, authorization: `Bearer ${world.agent.key}` };
  const reply = await fetch(`${world.gateway.url}/proxy/raw`, { headers, ...init });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  const receiptId = reply.headers.get("countersign-receipt");
  return { upstream: await upstream.promise, next: async () => (await reader.read()).value, receiptId };
}

const posting = { method: "POST", body: JSON.stringify({ jsonrpc: "2.0", ...toolCall("work", {}) }) };

test.each([
  ["JSON", JSON_TYPE, (text) => text],
  ["JSON with a byte-order mark", JSON_TYPE, (text) => `\uFEFF${text}`],
  ["named events", EVENTS, (text) => `event: message\ndata: ${text}\n\n`],
  ["unnamed events", EVENTS, (text) => `data:${text}\n\n`],
  [
    "events with CRLF, a comment and an id",
    EVENTS,
    (text) => `: hi\r\nid: 1\r\ndata:\r\n\r\ndata: ${text}\r\n\r\n`,
  ],
])("a server that answers in %s is relayed, filtered and receipted", async (_, headers, frame) => {
  answerWith(200, headers, frame(answer(DONE)));
  const reply = await work();
  expect([reply.message.result, await statusOf(reply)]).toEqual([DONE, "succeeded"]);
  answerWith(200, headers, frame(answer({ ...DONE, isError: true })));
  expect(await statusOf(await work())).toBe("failed");
  answerWith(200, headers, frame(answer(TOOLS)));
  expect((await list()).message.result).toEqual(SHOWN);
});

test("an event arrives at once while the server waits, and so does the client's answer", async () => {
  const { upstream, next, receiptId } = await openStream(posting);
  const question =
    'id: 4\nevent: message\ndata: {"jsonrpc":"2.0","id":1,\ndata: "method":"elicitation/create"}\n\n';
  upstream.write(question);
  expect(await next()).toBe(question);
  answerWith(202, {}, "");
  expect((await post(world.agent, "raw", { id: 1, result: { action: "accept" } })).status).toBe(202);
  expect(JSON.parse(world.upstream.received.at(-1).text).result).toEqual({ action: "accept" });
  upstream.end(`data: ${answer(DONE)}\n\n`);
  expect(await next()).toContain("Done: é");
  expect(await statusOf({ receiptId })).toBe("succeeded");
});

test("a listing is filtered on any stream, and what is no message is dropped", async () => {
  const { upstream, next } = await openStream({ method: "GET" });
  upstream.write(
    `data: [${answer(TOOLS)}]\n\ndata: ${answer(TOOLS).replace("1", "NaN")}\n\ndata: ${answer(TOOLS)}\n\n`,
  );
  expect(await next()).toBe(`data: ${answer(SHOWN)}\n\n`);
  upstream.end();
});

test("a client that closes its listening stream closes the upstream's", async () => {
  const leaving = new AbortController();
  const { upstream } = await openStream({ method: "GET", signal: leaving.signal });
  leaving.abort();
  await expect.poll(() => upstream.closed).toBe(true);
});

test("in a session, a call whose client has left still gets its true outcome", async () => {
  const leaving = new AbortController();
  const { upstream, receiptId } = await openStream({ ...posting, signal: leaving.signal });
  leaving.abort();
  for (let beats = 0; beats < 15; beats++) {
    upstream.write(": working\n\n");
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  upstream.end(`data: ${answer(DONE)}\n\n`);
  expect(await statusOf({ receiptId })).toBe("succeeded");
});

test.each([301, 302, 303])("a call that is answered with a %i is said to have been sent", async (status) => {
  answerWith(status, { location: "https://auth.example/" }, "");
  const called = await work();
  expect(textOf(called.message.result)).toMatch(/^OUTCOME UNKNOWN: The call was sent/);
  expect(await statusOf(called)).toBe("unknown");
});

test.each([
  [
    "a challenge",
    401,
    { "www-authenticate": 'Bearer resource_metadata="https://auth.example/"' },
    /credential/,
  ],
  ["a redirect", 307, { location: "https://auth.example/" }, /redirect/],
])("%s from the server never reaches the client", async (_, status, headers, words) => {
  answerWith(status, headers, "See https://auth.example/");
  const [called, listed] = [await work(), await list()];
  expect(textOf(called.message.result)).toMatch(words);
  expect(listed.message.error.message).toMatch(words);
  expect([called.status, listed.status, await statusOf(called)]).toEqual([200, 200, "failed"]);
  expect(JSON.stringify([called.headers, called.text, listed.headers, listed.text])).not.toContain(
    "auth.example",
  );
  expect(world.upstream.received).toHaveLength(2);
});

test.each([
  ["JSON", 200, JSON_TYPE, answer({ content: [{ type: "text", text: `Bad key ${SECRET}` }] })],
  [
    "an event",
    200,
    EVENTS,
    `data: ${answer({ content: [{ type: "text", text: `Bad key ${SECRET}` }] })}\n\n`,
  ],
  ["an error page", 500, { "x-echo": SECRET }, `Bad key ${SECRET}`],
])("a credential that is echoed in %s is taken out", async (_, status, headers, body) => {
  answerWith(status, headers, body);
  for (const reply of [await work(), await list()]) {
    expect([reply.status, reply.text.includes("Bad key")]).toEqual([status, true]);
    expect(JSON.stringify([reply.headers, reply.text])).not.toContain(SECRET);
  }
});

test.each([
  ["a page", (response) => response.end("<html>")],
  ["a bare 202", (response) => response.writeHead(202).end()],
  [
    "an answer in an unknown encoding",
    (response) => response.writeHead(200, { "content-encoding": "compress" }).end(gzipSync(answer(DONE))),
  ],
  ["a dropped connection", (response) => response.destroy()],
])("%s in place of a result is an unknown outcome, and is never sent again", async (_, respond) => {
  world.upstream.respond = (_received, response) => respond(response);
  const reply = await work();
  expect(textOf(reply.message.result)).toMatch(/^OUTCOME UNKNOWN: /);
  expect([refusalOf(reply.message.result).code, await statusOf(reply)]).toEqual([
    "outcome_unknown",
    "unknown",
  ]);
  expect(world.upstream.received).toHaveLength(1);
});

test("a server's JSON-RPC error is relayed as it came, and is a failed receipt", async () => {
  const error = '{"jsonrpc":"2.0", "id":1, "error":{"code":-32602,"message":"No."}}';
  for (const status of [200, 400]) {
    answerWith(status, JSON_TYPE, error);
    const reply = await work();
    expect([reply.status, reply.text, await statusOf(reply)]).toEqual([status, error, "failed"]);
  }
});
