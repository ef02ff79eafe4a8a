import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../../src/kernel/model/time.ts";
import { SHOP_SECRET, serveShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { statelessCall } from "../../kernel/protocols/mcp/support/wire.ts";
import { PAY_SECRET, paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";
import { runAlarmJobs, settled, shardOfReceipt } from "../activity/support.ts";
import { loadOtlpSchema } from "./programs.ts";
import { scrape } from "./support.ts";

const [collector, shop] = await Promise.all([startUpstream(), serveShop({ sessions: false })]);
afterAll(() => {
  collector.close();
  shop.close();
});

const OTLP = `telemetry: { otlp: { url: "${collector.url}/", headers: { Authorization: UPSTREAM_OTEL } } }`;
const policy = (url, more = OTLP) =>
  paymentsPolicy(url, {
    more,
    rules: "  - { id: tools, operations: [shop.lookup, shop.fail], decision: ALLOW }",
  }).replace(
    "upstreams:",
    `upstreams:\n  shop: { protocol: mcp, url: "${shop.url}", credential: { type: bearer, secret: UPSTREAM_SHOP }, operations: { fail: {} } }`,
  );
const world = usePayments(policy, {
  vars: { UPSTREAM_OTEL: "Bearer otel-secret", UPSTREAM_SHOP: SHOP_SECRET },
});
const setTelemetry = (more) => world.gateway.setPolicy(policy(world.upstream.url, more));

const [TRACE, PARENT] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const traceparent = `00-${TRACE}-${PARENT}-01`;
let readBySchema = null;

async function backlog() {
  await runAlarmJobs(world.gateway);
  const { values } = await scrape(world.gateway.admin);
  return [values['backlog{queue="otlp_traces"}'], values['backlog{queue="otlp_logs"}']];
}

async function drained() {
  // A scrape waits for the receipts that are on their way.
  await scrape(world.gateway.admin);
  await expect.poll(backlog).toEqual([0, 0]);
}

const plain = (value) =>
  value.arrayValue?.values.map(plain) ?? value.stringValue ?? Number(value.intValue ?? value.doubleValue);
const withAttributes = ({ attributes, ...item }) => ({
  ...item,
  ...Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)])),
});

/** All that the collector has been sent, which must mean by the official schema just what it says. */
async function exported() {
  await drained();
  const bodies = collector.received.map(({ text }) => JSON.parse(text));
  const read = readBySchema(collector.received.map(({ url, text }) => [url, text]));
  // Protobuf leaves a zero out.
  expect(read).toEqual(
    JSON.parse(JSON.stringify(bodies, (key, value) => (key === "flags" && !value ? undefined : value))),
  );
  return {
    spans: bodies.flatMap((body) => body.resourceSpans?.[0].scopeSpans[0].spans ?? []).map(withAttributes),
    logs: bodies.flatMap((body) => body.resourceLogs?.[0].scopeLogs[0].logRecords ?? []).map(withAttributes),
  };
}

const of = ({ receiptId }, items) => items.filter((item) => item["countersign.receipt.id"] === receiptId);
const lasted = (span) => Number((BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)) / 1_000_000n);

beforeAll(async () => {
  readBySchema = await loadOtlpSchema();
}, 600_000);

beforeEach(async () => {
  collector.reset();
  await setTelemetry(OTLP);
  await drained();
  collector.reset();
});

test("a call is a span in its agent's trace, with the time upstream apart, and a log record", async () => {
  const { agent, gateway, upstream } = world;
  upstream.respond = (_received, response) => gateway.advanceClock(20_000).then(() => response.end("{}"));
  const reply = await refund(agent, 100, { headers: { traceparent } });
  const { spans, logs } = await exported();
  const [gate, sent] = spans;
  const http = {
    traceId: TRACE,
    name: "POST pay.refund",
    "http.request.method": "POST",
    "http.response.status_code": 200,
  };
  expect(spans).toMatchObject([
    {
      ...http,
      kind: 2,
      parentSpanId: PARENT,
      spanId: expect.stringMatching(/^[\da-f]{16}$/),
      "countersign.receipt.id": reply.receiptId,
      "countersign.requester": agent.id,
      "countersign.decision": "ALLOW",
      "countersign.rules": ["refunds"],
      "countersign.gate.duration_ms": lasted(gate) - lasted(sent),
      "countersign.upstream.duration_ms": lasted(sent),
    },
    {
      ...http,
      kind: 3,
      parentSpanId: gate.spanId,
      "server.address": "127.0.0.1",
      "server.port": Number(new URL(upstream.url).port),
    },
  ]);
  expect([lasted(sent) >= 20_000, lasted(gate) - lasted(sent) < 20_000, gate.status]).toEqual([
    true,
    true,
    undefined,
  ]);
  expect(of(reply, logs)).toMatchObject([
    { traceId: TRACE, spanId: gate.spanId, severityText: "INFO", "countersign.outcome": "succeeded" },
  ]);
  expect(collector.received.map(({ url, headers }) => [url, headers.authorization]).sort()).toEqual([
    ["/v1/logs", "Bearer otel-secret"],
    ["/v1/traces", "Bearer otel-secret"],
  ]);
  expect(upstream.received[0].headers.traceparent).toBe(traceparent);
});

test("a call that runs on approval joins the trace that asked for it, and the wait is not the gate's time", async () => {
  const { agent, gateway, finance } = world;
  const { action_id } = (
    await refund(agent, 9000, { headers: { traceparent, "countersign-run": "on-approval" } })
  ).json.error;
  await gateway.advanceClock(HOUR);
  await finance.approve(action_id);
  await expect.poll(async () => (await agent.action(action_id)).outcome?.execution_status).toBe("succeeded");
  const { spans, logs } = await exported();
  expect(spans).toMatchObject([
    { traceId: TRACE, "countersign.outcome": "approval_pending", "http.response.status_code": 428 },
    {
      traceId: TRACE,
      "countersign.outcome": "succeeded",
      "countersign.approvers": [finance.id],
      "countersign.action.id": action_id,
    },
    { traceId: TRACE, kind: 3 },
  ]);
  expect(lasted(spans[1])).toBeLessThan(HOUR);
  expect(logs).toContainEqual(
    expect.objectContaining({
      eventName: "countersign.change",
      "countersign.operation": "gate.action.approve",
    }),
  );
});

test("an MCP call goes by MCP's names and by the traceparent in its _meta", async () => {
  const headers = { traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01` };
  for (const tool of ["lookup", "fail", "made_up"])
    await settled(
      world.agent,
      statelessCall(world.agent, "shop", tool, { customer: "c_1" }, { _meta: { traceparent }, headers }),
    );
  const { spans } = await exported();
  const tool = { traceId: TRACE, "mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool" };
  expect(spans.filter(({ kind }) => kind === 2)).toMatchObject([
    { ...tool, name: "tools/call lookup", "gen_ai.tool.name": "lookup" },
    { ...tool, name: "tools/call fail", "error.type": "tool_error", status: { code: 2 } },
    { ...tool, name: "tools/call", "gen_ai.tool.name": "made_up", "countersign.outcome": "policy_blocked" },
  ]);
});

test("a block is a warning, and an unknown outcome an error", async () => {
  world.upstream.respond = (_received, response) => response.writeHead(500).end();
  const headers = { traceparent };
  const [blocked, nowhere, unknown] = [
    await world.agent.send("/proxy/pay/v1/accounts/1", { method: "DELETE", headers }),
    await world.agent.send("/proxy/nowhere/x", { headers }),
    await refund(world.agent, 100),
  ];
  const { spans, logs } = await exported();
  const told = (reply) => [
    of(reply, spans)[0].traceId === TRACE,
    of(reply, spans)[0]["error.type"],
    of(reply, logs)[0].severityText,
  ];
  expect([blocked, nowhere, unknown].map(told)).toEqual([
    [true, undefined, "WARN"],
    [true, undefined, "WARN"],
    [false, "500", "ERROR"],
  ]);
});

test("a malformed traceparent starts a new trace, and one that is not sampled leaves only a log record", async () => {
  const send = (value) => refund(world.agent, 100, { headers: { traceparent: value } });
  const malformed = await Promise.all(
    [
      `00-${"0".repeat(32)}-${PARENT}-01`,
      `00-${TRACE}-${"0".repeat(16)}-01`,
      `ff-${TRACE}-${PARENT}-01`,
      `${traceparent}-x`,
      traceparent.toUpperCase(),
      "secret",
    ].map(send),
  );
  const [later, unsampled] = [
    await send(`01-${TRACE}-${PARENT}-03-more`),
    await send(`00-${TRACE}-${PARENT}-00`),
  ];
  const { spans, logs } = await exported();
  const roots = malformed.flatMap((reply) => of(reply, spans)).filter(({ parentSpanId }) => !parentSpanId);
  expect(new Set(roots.map(({ traceId }) => traceId)).size).toBe(6);
  expect([of(later, spans), of(unsampled, spans), of(unsampled, logs)]).toMatchObject([
    [{ traceId: TRACE }],
    [],
    [{ traceId: TRACE }],
  ]);
});

test("nothing of a path, query, header, body, reply, comment, key or secret is sent", async () => {
  const { agent, finance, gateway, upstream } = world;
  upstream.respond = (_received, response) => response.end("private-reply");
  const headers = {
    "countersign-reason": "private-reason",
    "idempotency-key": "private-key",
    baggage: "a=private",
  };
  await agent.send("/proxy/pay/files/private-path?private=query", { body: "private-body", headers });
  await agent.send("/proxy/private-upstream/private-path");
  await agent.send("/proxy/pay/private-path");
  await finance.deny(
    (await refund(agent, 9000, { charge: "private-target", headers })).json.error.action_id,
    "private-comment",
  );
  await gateway.admin.must("POST", "/kills", { scope: `agent:${agent.id}`, reason: "private-reason" });
  const { logs } = await exported();
  expect(logs).toContainEqual(
    expect.objectContaining({
      "countersign.operation": "gate.kill",
      "countersign.scope": `agent:${agent.id}`,
    }),
  );
  const sent = collector.received.map(({ text }) => text).join();
  for (const secret of ["private", agent.key, gateway.admin.key, PAY_SECRET, "otel-secret"])
    expect(sent).not.toContain(secret);
});

test("a collector that hangs holds up no call, and after a crash it gets every span", async () => {
  const { agent, gateway } = world;
  collector.respond = () => {};
  const replies = [await settled(agent, refund(agent, 100))];
  await expect.poll(() => backlog().then(() => collector.received.length)).toBe(2);
  const [first] = JSON.parse(collector.received.find(({ url }) => url === "/v1/traces").text).resourceSpans[0]
    .scopeSpans[0].spans;
  for (let call = 0; call < 5; call++) replies.push(await settled(agent, refund(agent, 100)));
  expect([replies.map(({ status }) => status), await backlog()]).toEqual([Array(6).fill(200), [6, 6]]);
  await gateway.restart({ meanwhile: collector.reset });
  // The restart has set the clock back.
  await gateway.advanceClock(2 * HOUR);
  const { spans } = await exported();
  expect([replies.map((reply) => of(reply, spans).length), spans[0].spanId]).toEqual([
    Array(6).fill(1),
    first.spanId,
  ]);
});

test("a batch is sent again after a 503, at the time asked for, and given up after a day or a 400", async () => {
  const { agent, gateway } = world;
  const failures = () => gateway.logs.filter((line) => line.includes("telemetry_failed")).length;
  const failing = async (status, work) => {
    const before = failures();
    collector.respond = (_received, response) => response.writeHead(status, { "retry-after": "200" }).end();
    const result = await work();
    await expect.poll(() => backlog().then(failures)).toBe(before + 2);
    collector.reset();
    return result;
  };
  const call = () => settled(agent, refund(agent, 100));
  const delayed = await failing(503, call);
  await gateway.advanceClock(MINUTE);
  expect([await backlog(), collector.received]).toEqual([[1, 1], []]);
  await gateway.advanceClock(3 * MINUTE);
  expect(of(delayed, (await exported()).spans)).toHaveLength(1);

  await failing(400, call);
  await failing(503, call);
  await failing(503, () => gateway.advanceClock(25 * HOUR));
  await gateway.advanceClock(5 * MINUTE);
  const last = await call();
  expect((await exported()).logs).toMatchObject([{ "countersign.receipt.id": last.receiptId }]);
  expect(gateway.logs.filter((line) => line.includes("telemetry_dropped"))).toHaveLength(4);
  expect(gateway.logs.join()).not.toContain("otel-secret");
});

test("without telemetry nothing is queued or sent, and turning it on sends no history", async () => {
  const { agent, gateway } = world;
  await setTelemetry("");
  const quiet = await settled(agent, refund(agent, 100, { headers: { traceparent } }));
  await drained();
  expect(collector.received).toEqual([]);
  const shard = shardOfReceipt(quiet.receiptId);
  expect(
    await gateway.runSql(shard, "SELECT name FROM meta WHERE name LIKE 'otlp%' AND doc <> 'null'"),
  ).toEqual([]);
  await setTelemetry(OTLP.replace("headers:", "signals: [traces], headers:"));
  const heard = await refund(agent, 100);
  const { spans, logs } = await exported();
  expect([spans.length, of(heard, spans).length, logs]).toEqual([2, 1, []]);
});

test.each([
  ["{ url: http://otel.example }", /must use https/],
  ["{ url: https://otel.example/v1/traces }", /must end before/],
  ["{ url: https://otel.example, headers: { authorization: Bearer abc } }", /starts with UPSTREAM_/],
  ["{ url: https://otel.example, headers: { Content-Type: UPSTREAM_A } }", /sets itself/],
  ["{ url: https://otel.example, headers: { a b: UPSTREAM_A } }", /not a header's name/],
  ["{ url: https://otel.example, headers: { key: UPSTREAM_A, Key: UPSTREAM_B } }", /given twice/],
])("otlp: %s does not load", async (otlp, message) => {
  await expect(setTelemetry(`telemetry: { otlp: ${otlp} }`)).rejects.toThrow(message);
});
