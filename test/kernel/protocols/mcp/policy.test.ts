import { expect, test } from "vitest";
import { parse } from "yaml";
import { checkOptions, draftFromMcp } from "../../../../src/app/cli/mcp-draft.ts";
import { describeRequest } from "../../../../src/kernel/describe.ts";
import { operationRequest } from "../../../../src/kernel/protocols/mcp/request.ts";
import { canEverCall } from "../../../../src/kernel/protocols/mcp/visibility.ts";
import { loadPolicy } from "../../../support/policy.ts";

const URL = "https://mcp.example/mcp";
const load = (settings, rules = "") =>
  loadPolicy(
    `gateway: acme\nupstreams:\n  t: { protocol: mcp, url: "${URL}", ${settings} }\nrules: [${rules}]`,
  );

test.each([
  ["hold: 46s", /hold: may be at most 45s/],
  ["empty_writes: plain", /has no effect/],
  ["hodl: 30s", /Unknown key "hodl"/],
  ["headers: { bind: [x-team] }", /covers no headers/],
  ["origins: [https://host.example/]", /origins\[0\]: must be like/],
  ["operations: { a: { pin: latest } }", /pin: must be a hash/],
  [`operations: { prompts/get: { pin: "sha256:${"0".repeat(64)}" } }`, /only a tool can be pinned/],
])("%s is a load error", (settings, words) => {
  expect(load(settings)).toMatchObject([{ line: 3, message: expect.stringMatching(words) }]);
});

test.each([
  ["a", { path: {}, query: {}, body: { x: 1 } }, { type: "write", target: null }],
  [
    "resources/read",
    { path: {}, query: {}, body: { uri: "a://b" } },
    { type: "read", target: "a://b", sensitivity: 5 },
  ],
  ["prompts/get", { path: { name: "p" }, query: {}, body: { x: "1" } }, { type: "read", target: "p" }],
])("a request rebuilt for %s is described with the same parameters", async (key, parameters, subject) => {
  const policy = load("operations: { resources/read: { sensitivity: 5 } }");
  expect(
    await describeRequest(policy, operationRequest(policy.upstreams.get("t"), key, parameters)),
  ).toMatchObject({
    parameters,
    subjects: [{ operation: `t.${key}`, ...subject }],
  });
});

const ALLOW = "decision: ALLOW";

test.each([
  [[], false],
  [["decision: REQUIRE_APPROVAL"], true],
  [[`when: body.x > 1, ${ALLOW}`], true],
  [[`when: 'now > timestamp("2099-01-01T00:00:00Z")', ${ALLOW}`], true],
  [[`when: 'agent.id == "another"', ${ALLOW}`], false],
  [[`shadow: true, ${ALLOW}`], false],
  [[ALLOW, "decision: BLOCK"], false],
  [[ALLOW, "when: body.x > 1, decision: BLOCK"], true],
  [[ALLOW, "when: amount == 0, decision: BLOCK"], true],
  [[ALLOW, "roles: [intern], decision: BLOCK"], true],
  [[ALLOW, "shadow: true, decision: BLOCK"], true],
])("under the rules %j a tool is shown: %s", (rules, isShown) => {
  const policy = load("", rules.map((rule, index) => `{ id: r${index}, operations: [t.a], ${rule} }`).join());
  expect(canEverCall(policy, policy.upstreams.get("t"), { id: "agent", roles: [] }, "a")).toBe(isShown);
});

const OPTIONS = { name: "t", gateway: "acme" };

test("a draft allows nothing on the server's word alone", () => {
  const { upstreams, rules } = parse(
    draftFromMcp(URL, [{ name: "peek", annotations: { readOnlyHint: true } }], OPTIONS).policy,
  );
  expect([upstreams.t.operations.peek.type, rules[0].decision]).toEqual(["write", "REQUIRE_APPROVAL"]);
});

test("a server's names and descriptions stay text in a draft, which loads", () => {
  const description = `x\n  decision: ALLOW # \u001B[2J${"long ".repeat(900)}`;
  const names = ["007", "true", "*", "a b", "twice", "twice", "resources/read", "__proto__"];
  const tools = [...names.map((name) => ({ name, description })), { name: "torn", description: "\uD800" }];
  const { policy, skipped } = draftFromMcp(URL, tools, OPTIONS);
  expect(loadPolicy(policy).rules).toMatchObject([
    { operations: ["t.007", "t.true"], decision: "REQUIRE_APPROVAL" },
  ]);
  expect([skipped.length, policy.includes("\u001B")]).toEqual([7, false]);
});

test.each([
  ["http://mcp.example/mcp", {}, /must use https/],
  [URL, { secret: "HOME" }, /starts with UPSTREAM_/],
  [URL, { header: "x-key" }, /needs --secret/],
])("an import from %s with %j is refused before any request", (url, options, words) => {
  expect(() => checkOptions(url, { ...OPTIONS, ...options })).toThrow(words);
});
