import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { usePayments } from "../../../support/payments.ts";

const world = usePayments(
  (url) => `
gateway: acme
upstreams:
  api:
    url: ${url}
    operations:
      refund: { match: POST /v1/refunds, amount: body.amount, fields: { amount: number, ids: list } }
      record: { match: POST /records }
      push: { match: POST /push }
      project: { match: "GET /projects/{id}", type: read, target: path.id }
      repo: { match: "GET /repos/{owner}/{repo}/{rest*}", type: read, target: path.repo }
      files: { match: "* /files/{rest*}" }
      admin: { match: "* /admin" }
      other: { match: "* /{rest*}" }
rules:
  - { id: all, operations: ["api.*"], decision: ALLOW }
  - { id: large, operations: [api.refund], when: amount > 5000, decision: REQUIRE_APPROVAL }
  - { id: ids, operations: [api.refund], when: has(body.ids) && size(body.ids) > 2, decision: BLOCK }
  - { id: one-record, operations: [api.record], when: has(body.id) && body.id == 9007199254740995, decision: REQUIRE_APPROVAL }
  - { id: tagged, operations: [api.record], when: 'has(body.metadata) && body.metadata.a == "b c" && body.expand == ["x"]', decision: REQUIRE_APPROVAL }
  - { id: force, operations: [api.push], when: has(body.force) && body.force == true, decision: BLOCK }
  - { id: web, operations: [api.project], when: target == "acme/secret", decision: BLOCK }
  - { id: admin, operations: [api.admin], decision: BLOCK }
`,
);

const JSON_TYPE = "application/json";
const FORM = "application/x-www-form-urlencoded";
const post = (path, type, body, headers) =>
  world.agent.send(`/proxy/api${path}`, {
    body,
    headers: { ...(type && { "content-type": type }), ...headers },
  });
const part = (head, content) => `--b\r\nContent-Disposition: form-data; ${head}\r\n\r\n${content}\r\n`;
const MULTIPART = "multipart/form-data; boundary=b";

async function expectRefused(sending, code, words) {
  const reply = await sending;
  expect([reply.refusal, reply.json.detail]).toEqual([code, expect.stringContaining(words)]);
  expect(world.upstream.received).toEqual([]);
}

test("two ids that one double would hold stay apart for the rule, the approver and the upstream", async () => {
  const held = await post("/records", JSON_TYPE, '{"id":9007199254740995}');
  const passed = await post("/records", JSON_TYPE, '{"id":9007199254740996}');
  expect([held.status, passed.status]).toEqual([428, 200]);
  const record = await world.finance.api("GET", `/actions/${held.json.error.action_id}`);
  expect(record.text).toContain('"id":9007199254740995');
  expect(record.json.action.request_digest).not.toBe(
    (await world.agent.receipt(passed.receiptId)).request_digest,
  );
  expect(world.upstream.received.map(({ text }) => text)).toEqual(['{"id":9007199254740996}']);
});

describe("a name that the policy reads", () => {
  test.each([
    ["", JSON_TYPE, '{"amount":1,"amount":9000}'],
    ["", JSON_TYPE, '{"amount":1,"Amount":9000}'],
    ["", FORM, "amount=1&amount=9000"],
    ["", FORM, "amount=1&Amount=9000"],
    ["", FORM, "amount=1&x=y;amount=9000"],
    ["?amount=9000", FORM, "amount=1"],
    ["?amount=9000", JSON_TYPE, "{}"],
    ["", MULTIPART, `${part('name="amount"', 1)}${part("name=amount", 9000)}--b--`],
  ])("is refused when it could have two values: %s %s %j", (query, type, body) =>
    expectRefused(post(`/v1/refunds${query}`, type, body), "ambiguous_request", "amount"),
  );

  test("may come twice when it is declared a list", async () => {
    expect((await post("/v1/refunds", FORM, "amount=1&ids=a&ids=b")).status).toBe(200);
    expect((await post("/v1/refunds", FORM, "amount=1&ids=a&ids=b&ids=c")).refusal).toBe("policy_blocked");
  });
});

test("a repeated name that no rule reads goes upstream, in order", async () => {
  await world.agent.send("/proxy/api/files/a?tag=x&tag=y&tag=x&e=&%7e=+");
  expect(world.upstream.received[0].url).toBe("/files/a?tag=x&tag=y&tag=x&e=&%7e=+");
});

describe("an amount", () => {
  const spellings = (amount) => [
    [JSON_TYPE, `{"amount":${amount}000}`],
    [JSON_TYPE, `{"amount":${amount}000.0}`],
    [JSON_TYPE, `{"amount":${amount}e3}`],
    [JSON_TYPE, `{"amount":"${amount}000"}`],
    [FORM, `amount=${amount}000`],
    [MULTIPART, `${part('name="amount"', `${amount}000`)}--b--\r\n`],
    ["Application/JSON; charset=UTF-8", `{"amount":${amount}000}`],
    ["application/vnd.api+json", `{"amount":${amount}000}`],
    [JSON_TYPE, `\uFEFF{\r\n"amount": ${amount}000}\r\n`],
    [JSON_TYPE, gzipSync(`{"amount":${amount}000}`), { "content-encoding": "gzip" }],
  ];

  test("gets one decision however it is spelled, and is forwarded byte for byte", async () => {
    for (const spelling of spellings(9)) expect((await post("/v1/refunds", ...spelling)).status).toBe(428);
    for (const spelling of spellings(4)) await post("/v1/refunds", ...spelling);
    expect(world.upstream.received.map(({ headers, body }) => [headers["content-type"], body])).toEqual(
      spellings(4).map(([type, body]) => [type, Buffer.from(body)]),
    );
  });

  test.each([
    ['"9,000"', "a plain number"],
    ["-5", "negative"],
  ])("of %s is refused with the reason", (amount, words) =>
    expectRefused(post("/v1/refunds", JSON_TYPE, `{"amount":${amount}}`), "bad_request", words),
  );
});

describe("a body that a rule must read", () => {
  test.each([
    ["application/xml", "<force>true</force>", "application/xml"],
    [null, '{"force":true}', "no Content-Type"],
    [FORM, '{"force":true}', "looks like JSON"],
    ["application/json; charset=utf-16", '{"force":true}', "UTF-8"],
    [FORM, "force=true", "cannot compare"],
  ])("never slips past it as %s %s", (type, body, words) =>
    expectRefused(post("/push", type, body), "policy_blocked", words),
  );

  test("is refused when it unfolds past the limit", () => {
    const bomb = gzipSync(Buffer.alloc(11 * 1024 * 1024, " "));
    return expectRefused(
      post("/push", JSON_TYPE, bomb, { "content-encoding": "gzip" }),
      "too_large",
      "Decompressed",
    );
  });

  const field = part('name="a"', 1);
  test.each([
    ["a preamble", `${part('name="force"', true).slice(2)}${field}--b--`],
    ["an epilogue", `${field}--b--\r\n${field}--b--`],
    ["no end", field],
    [
      "a boundary after a bare LF",
      `${part('name="a"', '1\n--b\nContent-Disposition: form-data; name="force"\n\ntrue')}--b--`,
    ],
    ["two names", `${part('name="a"; name="force"', true)}--b--`],
    ["an escaped name", `${part('name="for\\ce"', true)}--b--`],
    ["a transfer encoding", `${part('name="a"\r\nContent-Transfer-Encoding: base64', "MQ==")}--b--`],
    ["another charset", `${part('name="a"\r\nContent-Type: text/plain; charset=utf-16', "1")}--b--`],
  ])("is refused as multipart with %s", (_, body) =>
    expectRefused(post("/push", MULTIPART, body), "ambiguous_request", "multipart"),
  );
});

test("rules see a form's brackets as structure, and its bytes stay", async () => {
  expect((await post("/records", FORM, "metadata[a]=b%20c&expand[0]=x")).status).toBe(428);
  await post("/records", FORM, "metadata[a]=b%20d&expand[0]=x");
  expect(world.upstream.received.map(({ text }) => text)).toEqual(["metadata[a]=b%20d&expand[0]=x"]);
});

describe("a path", () => {
  test("keeps an encoded slash, which is one segment for the rule", async () => {
    expect((await world.agent.send("/proxy/api/projects/acme%2Fsecret")).refusal).toBe("policy_blocked");
    const paths = ["/projects/acme%2Fweb", "/repos/a/b/contents/c%2Fd%20e.txt", "/files/a;b/"];
    for (const path of paths) await world.agent.send(`/proxy/api${path}`);
    expect(world.upstream.received.map(({ url }) => url)).toEqual(paths);
  });

  test.each([
    "/files/%2e%2e/admin",
    "/files/../admin",
    "/files/..%2Fadmin",
    "/files/%252e%252e/admin",
    "/files/..;/admin",
    "/files\\..\\admin",
    "//v1/refunds",
    "/v1/refunds/",
    "/v1%2Frefunds",
    "/V1/Refunds",
    "/admin;x",
    "/files/a%00",
    "/files/a?_method=DELETE",
  ])("that the upstream could read another way is refused: %s", (path) =>
    expectRefused(post(path, JSON_TYPE, '{"amount":9000}'), "ambiguous_request", ""),
  );

  test.each(["/repos/acme%2Fsecret/x/y", "/projects/acme%2Fsecret;x"])(
    "whose target the upstream could read another way is refused: %s",
    (path) => expectRefused(world.agent.send(`/proxy/api${path}`), "ambiguous_request", "%"),
  );

  test("with an escaped letter is judged as the upstream reads it", async () => {
    expect((await post("/v1/%72efunds", JSON_TYPE, '{"amount":9000}')).status).toBe(428);
    expect(world.upstream.received).toEqual([]);
  });
});
