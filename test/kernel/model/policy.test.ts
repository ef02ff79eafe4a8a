import { describe, expect, test } from "vitest";
import { describeRequest } from "../../../src/kernel/describe.ts";
import { PolicyCache } from "../../../src/kernel/model/policy/cache.ts";
import { decide } from "../../../src/kernel/model/policy/decide.ts";
import { paymentsPolicy } from "../../support/payments.ts";
import { loadPolicy } from "../../support/policy.ts";

const policyText = (options) => paymentsPolicy("https://pay.example", options);
const rule = (when, decision = "BLOCK", operation = "pay.files") =>
  `  - { id: extra, operations: [${operation}], when: '${when}', decision: ${decision} }`;

async function decided(
  options,
  body,
  { path = "/files/x", roles = ["support"], type = "application/json", count = 1 } = {},
) {
  const policy = loadPolicy(typeof options === "string" ? options : policyText(options));
  const request = {
    upstream: "pay",
    method: "POST",
    path,
    query: "",
    bound: { "content-type": type },
    passed: {},
    body: Buffer.from(body),
  };
  const described = await describeRequest(policy, request);
  return described.refused
    ? described
    : decide(policy, "pay", described.subjects, { agent: { id: "bot", roles }, count, now: 0 });
}

const refunding = (body, options = {}, more = {}) => decided(options, body, { path: "/v1/refunds", ...more });

describe("loading", () => {
  test.each([
    ["a mistyped variable", rule("bdy.amount > 1"), /Unknown name "bdy"\. The nearest is "body"/],
    [
      "an unknown operation",
      rule("true", "BLOCK", "pay.refnd"),
      /No operation is named "pay.refnd"\. The nearest is "pay.refund"/,
    ],
    [
      "an unknown key",
      "  - { id: extra, operations: [pay.files], decision: ALLOW, wen: x }",
      /Unknown key "wen"\. The nearest is "when"/,
    ],
    ["an unknown function", rule("sise(body) > 1"), /Unknown function "sise"/],
    ["bad CEL", rule("amount >"), /Not a CEL expression/],
    ["a repeated id", "  - { id: reads, operations: [pay.files], decision: ALLOW }", /"reads" is used twice/],
    [
      "a key that would do nothing",
      "  - { id: extra, operations: [pay.files], decision: ALLOW, passkey: true }",
      /has no effect/,
    ],
  ])("%s is refused with its line", (_name, line, message) => {
    const text = policyText({ rules: line });
    expect(loadPolicy(text)).toMatchObject([
      { line: text.split("\n").indexOf(line) + 1, message: expect.stringMatching(message) },
    ]);
  });

  test.each([
    ["UPSTREAM_PAY", "SIGNING_KEY", /UPSTREAM_/],
    ["https://pay.example", "http://pay.example", /must use https/],
    ['"* /files/{rest*}"', '"GET /v1/charges/{other}"', /a tie has no winner/],
  ])("%s cannot become %s", (from, to, message) => {
    expect(loadPolicy(policyText().replace(from, to))[0].message).toMatch(message);
  });

  test("CRLF, a byte-order mark, comments, anchors and lower case load as the clean file does", () => {
    const saved = policyText()
      .replace("roles: [support]", "roles: &team [support]")
      .replace("    roles: [support]", "    roles: *team # the same")
      .replaceAll("ALLOW", "allow");
    expect(loadPolicy(`\uFEFF${saved.replaceAll("\n", "\r\n")}`).settings).toEqual(
      loadPolicy(policyText()).settings,
    );
  });

  test("a file that expands without bound is refused", () => {
    const levels = Array.from(
      { length: 12 },
      (_, level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`,
    );
    expect(loadPolicy(["a0: &a0 [x]", ...levels].join("\n"))[0].message).toMatch(/alias/i);
  });
});

describe("deciding", () => {
  test("the strictest rule wins, and no rule means BLOCK", async () => {
    const verdict = async (amount, roles) =>
      (await refunding(`{"charge":"c","amount":${amount}}`, {}, { roles })).decision;
    expect([
      await verdict(5000),
      await verdict(5001),
      await verdict(1, ["support", "intern"]),
      await verdict(1, []),
    ]).toEqual(["ALLOW", "REQUIRE_APPROVAL", "BLOCK", "BLOCK"]);
  });

  test("an absent amount is larger than any", async () => {
    expect((await refunding('{"charge":"c"}')).decision).toBe("REQUIRE_APPROVAL");
  });

  test("risk is the sum of four parts, capped, and its threshold turns ALLOW into approval", async () => {
    const more =
      "risk: { roles: { support: 20 }, amounts: { transfer_funds: [{ over: 100, add: 10 }, { over: 1000, add: 60 }] } }";
    const at = (amount) => refunding(`{"charge":"c","amount":${amount}}`, { more });
    expect(await at(100)).toMatchObject({
      decision: "ALLOW",
      risk: {
        category: "HIGH",
        score: 60,
        level: "HIGH",
        parts: { base: 30, role: 20, amount: 0, target: 10 },
      },
    });
    expect(await at(101)).toMatchObject({
      decision: "REQUIRE_APPROVAL",
      risk: { category: "HIGH", score: 70, level: "CRITICAL" },
      requirements: [{ role: "approver" }],
    });
    expect((await at(1001)).risk.score).toBe(100);
  });

  test("every matching approval rule must be met, and the shortest time applies", async () => {
    const rules =
      "  - { id: second, operations: [pay.refund], decision: REQUIRE_APPROVAL, use_within: 5m, expires_in: 48h }";
    expect(await refunding('{"charge":"c","amount":9000}', { rules })).toMatchObject({
      requirements: [{ role: "finance" }, { role: "approver" }],
      terms: { useWithin: 300_000, expiresIn: 86_400_000, maxExecutions: 1 },
    });
  });

  test.each([
    ["a missing key", "body.force == true", "{}", {}, /has\(\)/],
    [
      "unlike types",
      "body.force == true",
      "force=true",
      { type: "application/x-www-form-urlencoded" },
      /cannot compare/,
    ],
    ["a body that cannot be parsed", "has(body.force)", "<force/>", { type: "text/xml" }, /cannot be read/],
    ["a result that is not true or false", "body.force", '{"force":1}', {}, /not true or false/],
    ["too many steps", "body.all(a, body.all(b, a == b))", JSON.stringify(Array(1000).fill(1)), {}, /steps/],
  ])("a rule that meets %s blocks, and says why", async (_name, when, body, more, reason) => {
    const { decision, reasons } = await decided({ rules: rule(when, "ALLOW") }, body, more);
    expect([decision, reasons[0]]).toEqual(["BLOCK", expect.stringMatching(reason)]);
  });

  test("has() sees a key whose value is null", async () => {
    const rules = rule("has(body.limit)");
    expect([
      (await decided({ rules }, '{"limit":null}')).decision,
      (await decided({ rules }, "{}")).decision,
    ]).toEqual(["BLOCK", "ALLOW"]);
  });

  test("a rule tells apart integers that a double cannot", async () => {
    const rules = rule("body.id == 9007199254740995");
    const verdict = async (id) => (await decided({ rules }, `{"id":${id}}`)).decision;
    expect([await verdict("9007199254740995"), await verdict("9007199254740996")]).toEqual([
      "BLOCK",
      "ALLOW",
    ]);
  });
});

test("an active policy with an unknown time zone stays in force, with the condition kept", () => {
  const text = policyText({ rules: rule('now.getHours("Europe/Pariss") < 6', "ALLOW") });
  const { condition } = new PolicyCache([]).compiled({ hash: "stored", text }).rules.at(-1);
  expect(condition.unknownZones).toEqual(["Europe/Pariss"]);
  expect(() => new PolicyCache([]).compiled({ hash: "stored", text: text.replace("now.", "nw.") })).toThrow(
    '"nw"',
  );
});
