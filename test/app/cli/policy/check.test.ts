import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { policyKeys } from "../../../../src/app/cli/policy-file.ts";
import { diffPolicies as diffWith } from "../../../../src/kernel/model/policy/diff.ts";
import { policyJsonSchema } from "../../../../src/kernel/model/policy/json-schema.ts";
import { policySchemaWith } from "../../../../src/kernel/model/policy/schema/policy.ts";
import { policyWarnings } from "../../../../src/kernel/model/policy/warnings.ts";
import { paymentsPolicy } from "../../../support/payments.ts";
import { loadPolicy } from "../../../support/policy.ts";

const diffPolicies = (before, after) => diffWith(before, after, policyKeys);

const URL = "https://api.pay.example";
const CLOSES = "  - { id: closes, operations: [pay.close], decision: REQUIRE_APPROVAL }";
const withTools = (text) =>
  text.replace("upstreams:\n", "upstreams:\n  tools: { protocol: mcp, url: https://mcp.example/mcp }\n");

function warningsOf(text) {
  const policy = loadPolicy(text);
  expect(policy).not.toBeInstanceOf(Array);
  return policyWarnings(text, policy);
}
const warnedBy = (rules) =>
  warningsOf(withTools(paymentsPolicy(URL, { rules: `${CLOSES}\n${rules}` }))).map(({ message }) => message);

describe("warnings", () => {
  test("an operation that only a shadow rule covers is named with its line", () => {
    const text = paymentsPolicy(URL).replace(/operations: \["pay\.\*"\]/, "shadow: true, $&");
    const [warning, ...others] = warningsOf(text);
    expect(others).toEqual([]);
    expect(warning.message).toContain("No rule covers pay.close");
    expect(text.split("\n")[warning.line - 1]).toContain("close: {");
  });

  test.each([
    ["{ id: x, operations: [pay.close], roles: [ops], decision: ALLOW }", '"closes" matches whenever'],
    ["{ id: x, operations: [pay.charge], when: target == 'a', decision: ALLOW }", '"reads" matches whenever'],
    ["{ id: x, operations: [pay.charge], decision: ALLOW }", '"reads" matches whenever'],
    ["{ id: x, operations: [pay.charge], when: amount > 5, decision: BLOCK }", "declares no amount has 0"],
    ["{ id: x, operations: [pay.refund], when: 1 > 2, decision: BLOCK }", "never true"],
    ["{ id: x, operations: [pay.refund], types: [read], decision: BLOCK }", "one of its types"],
    [
      '{ id: x, operations: ["tools.get_*"], decision: ALLOW }\n  - { id: off, operations: ["tools.*"], decision: BLOCK }',
      '"off" matches whenever',
    ],
  ])("%s can never matter", (rule, cause) => {
    expect(warnedBy(`  - ${rule}`)).toEqual([
      expect.stringMatching(new RegExp(`Rule "x" can never matter.*${cause}`)),
    ]);
  });

  test.each([
    "",
    "  - { id: x, operations: [pay.refund], roles: [support, sales], decision: ALLOW, when: amount < 5 }",
    "  - { id: x, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { role: security } }",
    "  - { id: x, operations: [pay.close], decision: ALLOW, monitor: { every: 1m } }",
    "  - { id: x, operations: [pay.charge], decision: BLOCK, shadow: true }",
    '  - { id: x, operations: ["tools.*"], decision: ALLOW }\n  - { id: y, operations: ["tools.drop_*"], decision: BLOCK }',
  ])("rules that can matter get no warning: %s", (rules) => {
    expect(warnedBy(rules)).toEqual([]);
  });

  test("an upstream that is only observed is pointed out", () => {
    const [{ message }] = warningsOf(paymentsPolicy(URL).replace("sensitivity: 10", "mode: observe"));
    expect(message).toContain("not enforced");
  });
});

test.each([
  ["CR alone", (text) => text.replaceAll("\n", "\r")],
  ["CR alone", (text) => `${text}# A note.\radmin_quorum: 2\n`],
  ["code fence", (text) => `\`\`\`yaml${text}\`\`\`\n`],
  ["a tab", (text) => text.replace("    operations:", "\toperations:")],
  ["no-break space", (text) => text.replace("gateway: ", "gateway:\u00a0")],
  ["The file is empty", () => "# Nothing yet.\n"],
])("a file that cannot be read as it was saved names the cause: %s", (cause, save) => {
  expect(loadPolicy(save(paymentsPolicy(URL))).map(({ message }) => message)).toContainEqual(
    expect.stringContaining(cause),
  );
});

describe("the diff", () => {
  const before = paymentsPolicy(URL);
  const alerted = (after) => diffPolicies(before, after).alerts.map(({ key }) => key);

  test("a changed URL, credential, mode, issuer or model stands out", () => {
    expect(diffPolicies(before, paymentsPolicy("https://api.pay.test")).alerts).toEqual([
      { key: "upstreams.pay.url", before: URL, after: "https://api.pay.test" },
    ]);
    expect(alerted(before.replace("UPSTREAM_PAY", "UPSTREAM_BANK"))).toEqual(["upstreams.pay.credential"]);
    expect(alerted(before.replace("sensitivity: 10", "mode: observe"))).toEqual(["upstreams.pay.mode"]);
    expect(alerted(`${before}issuers: [{ iss: a, operations: ["*"], jwks: { keys: [] } }]`)).toEqual([
      "issuers[a]",
    ]);
    expect(alerted(`${before}intake: { model: { url: "https://m.example", name: m } }`)).toEqual([
      "intake.model.url",
    ]);
  });

  test("an upstream cannot hide by its name", () => {
    const after = before.replace("upstreams:\n", "upstreams:\n  rules: { url: https://a.example }\n");
    expect(alerted(after)).toEqual(["upstreams.rules.url"]);
  });

  test("a changed rule is in the lines and raises no alert", () => {
    const { alerts, lines } = diffPolicies(before, before.replace("amount > 5000", "amount > 9"));
    expect(alerts).toEqual([]);
    expect(lines.filter((line) => /^[+-]/.test(line))).toEqual([
      "-    when: amount > 5000",
      "+    when: amount > 9",
    ]);
  });

  test("CRLF and a byte-order mark are no difference", () => {
    expect(diffPolicies(before, `\uFEFF${before.replaceAll("\n", "\r\n")}`)).toEqual({
      alerts: [],
      notes: [],
      lines: [],
    });
  });
});

describe("the JSON Schema", () => {
  const schema = policyJsonSchema(policyKeys);
  const accepts = (text) => z.fromJSONSchema(schema).safeParse(parse(text)).success;

  test("has every key of a policy, and accepts what loads", () => {
    expect(Object.keys(schema.properties)).toEqual(Object.keys(policySchemaWith(policyKeys).shape));
    expect(accepts(withTools(paymentsPolicy(URL, { more: "deny_for: 2h" })).replace("ALLOW", "allow"))).toBe(
      true,
    );
    expect(accepts("gateway: a\nupstreams: { pay: { preset: stripe } }")).toBe(true);
  });

  test("flags a misspelt key or decision", () => {
    expect(accepts(paymentsPolicy(URL).replace("sensitivity", "sensitivty"))).toBe(false);
    expect(accepts(paymentsPolicy(URL).replace("BLOCK", "DENY"))).toBe(false);
  });
});
