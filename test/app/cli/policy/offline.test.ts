import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { countersign } from "../../../support/cli.ts";
import { temporaryDir } from "../../../support/gateway.ts";
import { paymentsPolicy } from "../../../support/payments.ts";

const cwd = temporaryDir();
afterAll(() => rmSync(cwd, { recursive: true }));

const POLICY = paymentsPolicy("https://api.pay.example", {
  rules: `  - { id: nights, operations: [pay.files], when: now.getHours() < 6, decision: BLOCK }
  - { id: tools, operations: ["tools.*"], when: body.cents < 100, decision: ALLOW }
  - { id: idle, operations: [pay.charge], when: amount > 1, decision: BLOCK }`,
}).replace("upstreams:\n", "upstreams:\n  tools: { protocol: mcp, url: https://mcp.example/mcp }\n");

const CASES = `# What support may do.
cases:
  - name: a small refund
    agent: &support { roles: [support] }
    request: &refund { upstream: pay, method: POST, path: /v1/refunds, body: { charge: ch_1, amount: 3000 } }
    expect: allow
  - name: a large refund, as a form
    agent: *support
    request: { upstream: pay, method: POST, path: /v1/refunds, form: { charge: ch_1, amount: 9000 } }
    expect: { decision: REQUIRE_APPROVAL, rules: [refunds, large-refunds], approvers: [finance], risk: 40, amount: 9000 }
  - { name: twice a small refund, agent: *support, request: *refund, execution_count: 2, expect: REQUIRE_APPROVAL }
  - name: two amounts
    request:
      <<: *refund
      body: '{"charge":"ch_1","amount":1,"amount":9000}'
    expect: { refusal: ambiguous_request }
  - name: a dot segment
    request: { upstream: pay, method: GET, path: /files/%2e%2e/admin }
    expect: { refusal: ambiguous_request }
  - { name: at night, now: 2026-03-01T03:00:00Z, request: { upstream: pay, method: PUT, path: /files/a }, expect: BLOCK }
  - name: a tool
    request: { upstream: tools, tool: credit, arguments: { cents: 5 } }
    expect: { decision: ALLOW, operation: tools.credit }
`;

function run(files, ...args) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return countersign(["policy", ...args], { cwd });
}
const asSaved = (text) => `\uFEFF---\r\n${text.replaceAll("\n", "  \r\n")}\r\n\r\n`;

test("check needs no gateway or secret, warns, and fails on warnings only when strict", async () => {
  const checked = await run({ "policy.yaml": POLICY }, "check", "policy.yaml");
  expect(checked.code).toBe(0);
  expect(checked.stdout).toMatch(/policy.yaml: warning: line \d+.*"idle" can never matter/);
  const strict = await run({}, "check", "policy.yaml", "--strict", "--json");
  expect([strict.code, strict.json.ok, strict.json.warnings.length]).toEqual([1, false, 1]);
});

test("check exits with 1 and names the line of an error", async () => {
  const { code, stderr } = await run(
    { "bad.yaml": POLICY.replace("body.amount", "bdy.amount") },
    "check",
    "bad.yaml",
  );
  expect(code).toBe(1);
  expect(stderr).toMatch(/bad.yaml: line 14.*"bdy".*"body"/);
});

test("test finds the cases beside the policy, however an editor saved both", async () => {
  const { code, json } = await run(
    { "saved.yml": asSaved(POLICY), "saved.test.yml": asSaved(CASES) },
    "test",
    "saved.yml",
    "--json",
  );
  expect(json.cases.filter(({ ok }) => !ok)).toEqual([]);
  expect([code, json.passed, json.untested_rules]).toEqual([0, 7, ["reads", "no-interns", "idle"]]);
});

test("a failing case exits with 1 and says what it got, why, and where it is", async () => {
  const files = { "policy.yaml": POLICY.replace("amount > 5000", "amount > 50"), "policy.test.yaml": CASES };
  const { code, stdout } = await run(files, "test");
  expect(code).toBe(1);
  expect(stdout).toContain("FAIL  a small refund (policy.test.yaml, line 3)");
  expect(stdout).toMatch(/expected ALLOW, got REQUIRE_APPROVAL\n.*"large-refunds"/);
  expect(stdout).toContain("6 passed, 1 failed.");
});

test.each([
  ["cases: []", "has no case"],
  [CASES.replace("expect: allow", "expct: allow"), 'The nearest is "expect"'],
])("a test file that could not fail is an error", async (text, cause) => {
  const { code, stderr } = await run(
    { "policy.yaml": POLICY, "x.yaml": text },
    "test",
    "policy.yaml",
    "x.yaml",
  );
  expect(code).toBe(1);
  expect(stderr).toContain(cause);
});

test("test says what it wants when it is given the cases in place of the policy", async () => {
  const { code, stderr } = await run({ "policy.test.yaml": CASES }, "test", "policy.test.yaml");
  expect([code, stderr]).toEqual([2, expect.stringContaining("Give the policy first")]);
});

test("explain shows every rule and the risk's arithmetic", async () => {
  const text = `${POLICY}risk: { roles: { support: 5 }, amounts: { transfer_funds: [{ over: 5000, add: 15 }] } }`;
  const request = [
    "pay",
    "POST",
    "/v1/refunds",
    "-d",
    '{"charge":"ch_1","amount":9000}',
    "--role",
    "support",
  ];
  const { code, stdout } = await run({ "risky.yaml": text }, "explain", "risky.yaml", ...request);
  expect(code).toBe(0);
  expect(stdout).toContain("base 30 + role 5 + amount 15 + target 10 = 60: HIGH");
  expect(stdout).toMatch(/reads +ALLOW +skipped +it is for pay.charge/);
  expect(stdout).toMatch(/large-refunds +REQUIRE_APPROVAL +matches +amount > 5000 is true/);
  expect(stdout).toMatch(/no-interns +BLOCK +skipped +"intern" in agent.roles is false/);
  expect(stdout).toMatch(/Decision +REQUIRE_APPROVAL/);
});

test("explain shows a rule that fails on a tool's arguments as a BLOCK", async () => {
  const { json } = await run(
    { "policy.yaml": POLICY },
    "explain",
    "policy.yaml",
    "tools",
    "credit",
    "--json",
  );
  expect(json.decision).toBe("BLOCK");
  expect(json.subjects[0].rules.find(({ id }) => id === "tools")).toMatchObject({
    result: "fails",
    why: expect.stringContaining("has()"),
  });
});
