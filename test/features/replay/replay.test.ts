import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { startGateway } from "../../support/gateway.ts";
import { paymentsPolicy, refund, refundRequest } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";

const DAY = 24 * 3600_000;
const FORM = { "content-type": "application/x-www-form-urlencoded" };
let gateway = null;
let upstream = null;
let policy = null;
let began = null;

const replay = (candidate, more) =>
  gateway.admin.must("POST", "/policy/replay", { policy: candidate, ...more });
const withRule = (rule) => policy.replace("rules:\n", `rules:\n  - ${rule}\n`);
const moves = ({ changes }) =>
  changes.map(({ from, to, count }) => [from.decision, to.decision, to.rules, count]);

/** Each call below that reaches the rules, once. */
const CALLS = 19;

beforeAll(async () => {
  upstream = await startUpstream();
  began = Date.now();
  policy = paymentsPolicy(upstream.url, {
    rules: `  - { id: open, operations: ["tools.*", "pay.query.*", "pay.mutation.*", "mail.*"], decision: ALLOW }
  - { id: no-drops, operations: [pay.mutation.drop], when: body.force, decision: BLOCK }
  - { id: closing, operations: [pay.charge], when: now > timestamp("${new Date(began + DAY).toISOString()}"), decision: BLOCK }
  - { id: no-csv, operations: [pay.files], when: '"content-type" in headers && headers["content-type"] == "text/csv"', decision: BLOCK }`,
    more: "budgets: [{ id: split, operations: [pay.refund], by: target, calls: 1, per: 24h, on_exceed: REQUIRE_APPROVAL }]",
  })
    .replace("sensitivity: 10", "$&\n    graphql: { path: /graphql }")
    .replace(
      "upstreams:\n",
      `$&  tools: { protocol: mcp, url: "${upstream.url}/mcp" }\n  mail: { adapter: email, from: bot@acme.example }\n`,
    );
  gateway = await startGateway({ policy, vars: { UPSTREAM_PAY: "sk_upstream_0123456789" } });
  const [agent, intern, finance] = [
    await gateway.agent(),
    await gateway.agent(["intern"]),
    await gateway.person(["finance"]),
  ];
  const post = (path, options) => agent.send(`/proxy/pay${path}`, options);
  const propose = (request, more) => agent.must("POST", "/actions", { request, ...more });

  await refund(agent, 40);
  expect((await refund(agent, 41)).json.detail).toContain('budget "split"');
  await post("/v1/refunds", { headers: FORM, body: "charge=ch_2&amount=2000&metadata[order]=7" });
  await post("/v1/refunds", {
    headers: { "content-type": "application/json", "content-encoding": "gzip" },
    body: gzipSync('{"charge":"ch_3","amount":"3000","id":9007199254740995}'),
  });
  const large = await refund(agent, 9000, { charge: "ch_4" });
  await refund(agent, 9000, { charge: "ch_4" });
  await finance.approve(large.json.error.action_id);
  expect((await refund(agent, 9000, { charge: "ch_4" })).status).toBe(200);
  await post("/v1/refunds", { json: { charge: "ch_5" } });
  await propose(refundRequest(2600, "ch_6"), { execution_count: 2 });
  await agent.api("POST", `/actions/${(await propose(refundRequest(10, "ch_7"))).id}/execute`);
  await refund(intern, 5);
  await post("/v1/charges/ch_1?expand[]=customer");
  await post("/v1/customers/cus_1");
  await post("/files/a.bin", { method: "PUT", body: Buffer.of(0xff, 0, 0xfe) });
  await post("/files/a.csv", { method: "PUT", headers: { "content-type": "text/csv" }, body: "a,b" });
  await post("/files/upload", {
    headers: { "content-type": "multipart/form-data; boundary=X" },
    body: '--X\r\nContent-Disposition: form-data; name="purpose"\r\n\r\ntax\r\n--X--\r\n',
  });
  for (const force of [true, false])
    await post("/graphql", {
      json: { query: "mutation($f: Boolean) { tag(id: 1) x: drop(force: $f) }", variables: { f: force } },
    });
  for (const cents of [5, 500]) {
    const json = {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "credit", arguments: { cents } },
    };
    await agent.send("/proxy/tools", { json, headers: { accept: "application/json, text/event-stream" } });
  }
  const mail = JSON.stringify({ to: "a@elsewhere.example", subject: "Hi", text: "Hello" });
  await propose({
    upstream: "mail",
    method: "POST",
    path: "/send",
    headers: { "content-type": "application/json" },
    body: mail,
  });

  await refund(agent, -5);
  await post("/files/big", { json: { text: "x".repeat(70_000) } });
  await gateway.advanceClock(2 * DAY);
  upstream.reset();
});

afterAll(async () => {
  await gateway?.stop();
  upstream.close();
});

test("replaying the active policy changes no decision, and says what it could not judge", async () => {
  expect(await replay(policy)).toEqual({
    judged: CALLS,
    changed: 0,
    changes: [],
    unjudged: 2,
    unjudged_because: { never_read: 1, not_kept: 1 },
    under_changed_budgets: 0,
    shadow: [],
    next: null,
  });
});

test("a lower limit shows by rule, with examples, and nothing goes upstream", async () => {
  const report = await replay(policy.replace("amount > 5000", "amount > 1000"));
  expect(moves(report)).toEqual([["ALLOW", "REQUIRE_APPROVAL", ["large-refunds"], 2]]);
  expect(report.changes[0].from.rules).toEqual(["refunds"]);
  expect(report.changes[0].examples.map(({ target, amount }) => [target, amount])).toEqual([
    ["ch_3", "3000"],
    ["ch_2", "2000"],
  ]);
  expect(upstream.received).toEqual([]);
});

test.each([
  ["an execution count", "amount > 5000", "amount > 5200", ["REQUIRE_APPROVAL", "BLOCK", [], 1]],
  [
    "other approvers",
    "role: finance",
    "role: treasury",
    ["REQUIRE_APPROVAL", "REQUIRE_APPROVAL", ["large-refunds"], 3],
  ],
  ["a changed match", "/v1/charges/{id}", "/v1/{kind}/{id}", ["BLOCK", "ALLOW", ["reads"], 1]],
  [
    "a changed amount",
    "amount: body.amount",
    "amount: body.amount / 100",
    ["REQUIRE_APPROVAL", "ALLOW", ["refunds"], 1],
  ],
  [
    "a new required field",
    "required: [charge]",
    "required: [charge, amount]",
    ["REQUIRE_APPROVAL", "BLOCK", [], 1],
  ],
  ["a GraphQL argument", "when: body.force", 'when: "!body.force"', ["ALLOW", "BLOCK", ["no-drops"], 1]],
])("it follows %s", async (_what, from, to, move) => {
  expect(moves(await replay(policy.replace(from, to)))).toContainEqual(move);
});

test.each([
  ["an MCP tool's arguments", "tools.credit", "body.cents > 100"],
  ["an email's recipients", "mail.send", '"a@elsewhere.example" in body.recipients'],
  ["a form's nested field", "pay.refund", 'has(body.metadata) && body.metadata.order == "7"'],
  ["every digit of a number", "pay.refund", "has(body.id) && body.id == 9007199254740995"],
  ["a multipart field", "pay.files", 'path.rest == "upload" && body.purpose == "tax"'],
  ["a body that could not be parsed", "pay.files", 'path.rest == "a.bin" && !has(body.x)'],
])("a new rule reads %s", async (_what, operation, when) => {
  const report = await replay(
    withRule(`{ id: new, operations: [${operation}], when: '${when}', decision: BLOCK }`),
  );
  expect(moves(report)).toEqual([["ALLOW", "BLOCK", ["new"], 1]]);
});

test("a field that loses its type is text again in a form, and is not guessed at in JSON", async () => {
  const candidate = withRule(
    "{ id: new, operations: [pay.refund], when: body.amount == 1, decision: BLOCK }",
  );
  const report = await replay(candidate.replace(", amount: integer", ""));
  expect(report.unjudged_because.retyped).toBe(7);
  expect(
    report.changes.flatMap(({ examples }) => examples).find(({ target }) => target === "ch_2").reason,
  ).toContain("cannot compare string with int");
});

test("a shadow rule and a changed budget are counted, and change nothing", async () => {
  const shadow = withRule("{ id: trial, operations: [tools.credit], decision: BLOCK, shadow: true }");
  expect(await replay(shadow.replace("calls: 1", "calls: 2"))).toMatchObject({
    changed: 0,
    shadow: [{ rule: "trial", decision: "BLOCK", count: 2 }],
    under_changed_budgets: 8,
  });
});

test("it leaves out calls before `since`, and refuses a bad candidate, cursor or caller", async () => {
  expect((await replay(policy, { since: new Date(began + DAY).toISOString() })).judged).toBe(0);
  expect((await replay(policy, { since: new Date(began).toISOString() })).judged).toBe(CALLS);
  const ask = (caller, json) => caller.api("POST", "/policy/replay", json);
  expect((await ask(gateway.admin, { policy: "rules: 1" })).json.detail).toContain("line 1");
  expect((await ask(gateway.admin, { policy, cursor: "9999.0" })).refusal).toBe("bad_request");
  expect((await ask(await gateway.agent(), { policy })).refusal).toBe("forbidden");
});

test("under a newer policy, replaying it changes nothing, and the command shows the way back", async () => {
  await gateway.setPolicy(policy.replace("amount > 5000", "amount > 1000"));
  const active = await countersign(["policy", "replay", "--revision", "2", "--fail-on-change", "--json"], {
    gateway,
  });
  expect([active.code, active.json.judged, active.json.changed]).toEqual([0, CALLS, 0]);
  const back = await countersign(["policy", "replay", "-", "--fail-on-change"], { gateway, input: policy });
  expect(back.code).toBe(1);
  expect(back.stdout).toContain(
    "2 calls: REQUIRE_APPROVAL (1 person with the role finance), by large-refunds -> ALLOW, by refunds",
  );
  expect(back.stdout).toContain(`${CALLS} calls judged again: 2 would change. 2 calls could not be judged.`);
});

test("pages meet every call once, also in the archive", async () => {
  const agent = await gateway.agent();
  for (let batch = 0; batch < 6; batch++)
    await Promise.all(Array.from({ length: 50 }, () => agent.send("/proxy/pay/files/a")));
  await gateway.advanceClock(2 * DAY);
  for (const shard of ["shard-0", "shard-1", "shard-2", "shard-3"]) await gateway.runAlarm(shard);
  const shard = `shard-${(await agent.send("/proxy/pay/files/a")).receiptId.split("_")[1]}`;
  await expect
    .poll(async () => (await gateway.runSql(shard, "SELECT * FROM segments")).length, { timeout: 20_000 })
    .toBeGreaterThan(0);
  const first = await replay(policy, { limit: 1 });
  const second = await replay(policy, { limit: 1, cursor: first.next });
  expect([first.next === null, second.next, first.judged + second.judged]).toEqual([
    false,
    null,
    CALLS + 301,
  ]);
}, 60_000);
