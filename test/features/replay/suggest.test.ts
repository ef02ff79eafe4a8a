import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { policyKeys } from "../../../src/app/cli/policy-file.ts";
import { PatternTally, patternFor } from "../../../src/features/replay/model/call-patterns.ts";
import { draftFromSuggestions } from "../../../src/features/replay/model/draft.ts";
import { suggestionsFrom } from "../../../src/features/replay/model/suggestions.ts";
import { diffPolicies } from "../../../src/kernel/model/policy/diff.ts";
import { policyWarnings } from "../../../src/kernel/model/policy/warnings.ts";
import { factsPolicy } from "../../kernel/facts/support.ts";
import { countersign } from "../../support/cli.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { loadPolicy } from "../../support/policy.ts";

const withCrm = (url) =>
  `# Kept by the platform team.${paymentsPolicy(url)}`.replace(
    "upstreams:\n",
    `upstreams:\n  crm: { url: "${url}/crm", mode: observe }\n`,
  );
const world = usePayments(withCrm);

test("suggestions are drafts from the ledger that do what they say once an admin applies them", async () => {
  const { gateway, agent, finance, upstream } = world;
  const rule = async (word, amount) => finance[word]((await refund(agent, amount)).json.error.action_id);
  const suggest = (...args) => countersign(["policy", "suggest", "--min", "3", ...args], { gateway });
  for (const id of [1, 2]) await agent.send(`/proxy/crm/v2/contacts/c_${id}`);
  await agent.send("/proxy/crm/v2/contacts", { json: {} });
  for (const id of [1, 2, 3]) await agent.send(`/proxy/pay/v1/accounts/${id}`, { method: "DELETE" });
  await agent.send("/proxy/pay/v1/once");
  for (const amount of [6000, 7000, 6500]) await rule("approve", amount);

  const out = join(gateway.dir, "draft.yaml");
  const { json } = await suggest("--out", out, "--json");
  expect(json.suggestions.map(({ kind, rule }) => [kind, rule.operations[0], rule.decision]).sort()).toEqual([
    ["always_approved", "pay.refund", "ALLOW"],
    ["observed", "crm.get_contacts", "ALLOW"],
    ["observed", "crm.post_contacts", "REQUIRE_APPROVAL"],
    ["often_blocked", "pay.close", "REQUIRE_APPROVAL"],
  ]);
  expect((await gateway.admin.must("GET", "/policy/versions")).items).toHaveLength(1);
  const draft = readFileSync(out, "utf8");
  expect(draft).toContain("# Kept by the platform team.");
  const removed = diffPolicies(withCrm(upstream.url), draft, policyKeys).lines.filter((line) =>
    line.startsWith("-"),
  );
  expect(removed).toEqual([expect.stringContaining("crm: {"), "-    when: amount > 5000"]);

  for (const amount of [90_000, 80_000, 85_000]) await rule("deny", amount);
  const later = await suggest();
  expect(later.stdout).toContain("people denied 3 of 6 calls");
  expect(later.stdout).toContain("when: (amount > 5000) && amount >= 80000");
  expect(later.stdout).not.toContain("people approved all");

  await gateway.setPolicy(draft.replace("mode: observe", "mode: enforce"));
  upstream.reset();
  const replies = [
    await refund(agent, 6900),
    await refund(agent, 7001),
    await agent.send("/proxy/crm/v2/contacts/c_9"),
    await agent.send("/proxy/crm/v2/contacts", { json: {} }),
    await (await gateway.agent(["sales"])).send("/proxy/crm/v2/contacts/c_9"),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 428, 200, 428, 403]);
  expect(upstream.received.map(({ url }) => url)).toEqual(["/v1/refunds", "/crm/v2/contacts/c_9"]);
  const again = await suggest("--json");
  expect(again.json.suggestions.map(({ kind }) => kind)).toEqual(["often_denied"]);
});

function draftedRules(votes) {
  const tally = new PatternTally();
  const call = {
    upstream: "pay",
    operation: "pay.refund",
    type: "write",
    match: null,
    rule: "large-refunds",
  };
  for (const [fate, amount] of votes) tally.add({ ...call, fate, amount, agent: { id: "bot", roles: [] } });
  const policy = loadPolicy(paymentsPolicy("https://pay.example"));
  return suggestionsFrom(policy, tally.patterns, 1).map(({ rule }) => rule);
}

test("what people approved in one currency says nothing of another", () => {
  const tally = new PatternTally();
  const call = { upstream: "pay", operation: "pay.payout", type: "write", match: null, rule: "payouts" };
  const votes = [
    ["approved", "9000", "USD"],
    ["approved", "500000", "JPY"],
    ["denied", "20000", "EUR"],
    ["approved", "999999"],
  ];
  for (const [fate, amount, currency] of votes)
    tally.add({ ...call, fate, amount, currency, agent: { id: "bot", roles: [] } });
  const rules = "  - { id: payouts, operations: [pay.payout], decision: REQUIRE_APPROVAL }";
  const text = factsPolicy("https://pay.example", { rules });
  const suggestions = suggestionsFrom(loadPolicy(text), tally.patterns, 1);
  expect(
    suggestions.map(({ why, rule }) => [why.split(" ").at(-1), /currency.*/.exec(rule.when)[0]]),
  ).toEqual([
    ["$90.00.", 'currency == "USD" && amount <= 9000'],
    ["¥500,000.", 'currency == "JPY" && amount <= 500000'],
    ["€200.00.", 'currency == "EUR" && amount >= 20000'],
  ]);
  expect(loadPolicy(draftFromSuggestions(text, loadPolicy(text), suggestions)).rules.at(-1).decision).toBe(
    "BLOCK",
  );
});

test("approvals of an amount of 0 are no grounds to allow a larger one", () => {
  expect(draftedRules([["approved", "0"]])[0].when).toMatch(/amount <= 0$/);
});

test.each([
  ["roles: [support]", ["refunds", "large"]],
  ["roles: [sales]", ["refunds", "large", "large-routine"]],
  ["shadow: true", ["refunds", "large", "large-routine"]],
  ["when: amount <= 5000", ["refunds", "large", "large-routine"]],
])("beside an ALLOW with %s, approvals draft no rule that check would warn of", (terms, ids) => {
  const text = `gateway: acme
upstreams:
  pay: { url: https://pay.example, operations: { refund: { match: POST /refunds, amount: body.amount } } }
rules:
  - { id: refunds, operations: [pay.refund], ${terms}, decision: ALLOW }
  # Finance asked for this.
  - { id: large, operations: [pay.refund], roles: [support], when: amount > 5000, decision: REQUIRE_APPROVAL }
`;
  const tally = new PatternTally();
  const call = { upstream: "pay", operation: "pay.refund", type: "write", match: null, rule: "large" };
  tally.add({ ...call, fate: "approved", amount: "6000", agent: { id: "bot", roles: ["support"] } });
  const policy = loadPolicy(text);
  const draft = draftFromSuggestions(text, policy, suggestionsFrom(policy, tally.patterns, 1));
  expect(loadPolicy(draft).rules.map(({ id }) => id)).toEqual(ids);
  expect(policyWarnings(draft, loadPolicy(draft))).toEqual([]);
  expect(draft).toMatch(/# Finance asked for this.*# Suggested. pay.refund: people approved/s);
});

test("denials draft no BLOCK over a full refund that people approved", () => {
  const votes = [
    ["approved", "6000"],
    ["denied", "9000"],
  ];
  expect(draftedRules(votes)).toMatchObject([{ decision: "BLOCK" }]);
  expect(draftedRules([...votes, ["approved", null]])).toEqual([]);
});

test("a draft keeps apart two lines that differ only in the spaces of a value", () => {
  const rule = (id, word) =>
    `  - id: ${id}\n    operations: [pay.refund]\n    when: target == "${word}"\n    decision: BLOCK`;
  const text = paymentsPolicy("https://pay.example", { rules: `${rule("x", "a b")}\n${rule("y", "ab")}` });
  const { rules } = loadPolicy(draftFromSuggestions(text, loadPolicy(text), []));
  expect(rules.slice(-2).map(({ when }) => when)).toEqual(['target == "a b"', 'target == "ab"']);
});

test("nothing that an agent puts in a path becomes a wildcard or YAML", () => {
  expect(patternFor("GET", "/v1/%7Brest*%7D/a:%20b/files/123")).toBe("GET /v1/{id}/{id2}/files/{id3}");
});

test("a draft changes one place of a policy that uses anchors and merge keys", () => {
  const text = `gateway: acme
upstreams:
  a: &a { url: https://a.example, operations: { pay: { match: POST /pay, amount: body.amount } } }
  b: { <<: *a, mode: observe }
  c: *a
rules:
  - &ask { id: ask, operations: [a.pay], when: "amount > 5 // cents\\n", decision: REQUIRE_APPROVAL }
  - { <<: *ask, id: other, operations: [c.pay] }
`;
  const policy = loadPolicy(text);
  const pattern = {
    count: 9,
    agents: ["bot"],
    shared_roles: [],
    type: "write",
    least_amount: "6",
    most_amount: "9",
  };
  const patterns = [
    {
      ...pattern,
      fate: "observed",
      upstream: "b",
      operation: "b.(unmatched)",
      match: "GET /items",
      rule: null,
    },
    {
      ...pattern,
      fate: "blocked",
      upstream: "a",
      operation: "a.(unmatched)",
      match: "GET /other",
      rule: null,
    },
    { ...pattern, fate: "approved", upstream: "a", operation: "a.pay", match: null, rule: "ask" },
  ];
  const drafted = loadPolicy(draftFromSuggestions(text, policy, suggestionsFrom(policy, patterns, 5)));
  expect(drafted.operations.map(({ name }) => name)).toEqual([
    "a.pay",
    "a.get_other",
    "b.pay",
    "b.get_items",
    "c.pay",
  ]);
  expect(drafted.rules[0].when).toContain('!(operation == "a.pay" && agent.id in ["bot"] && amount <= 9)');
  expect(drafted.rules[1].when).toBe("amount > 5 // cents\n");
});

test("approvals draft no exception for a split operation, which its old name would undo", () => {
  const policy = loadPolicy(`gateway: acme
upstreams: { hub: { preset: github, credential: { type: bearer, secret: UPSTREAM_HUB } } }
rules: [{ id: ask, operations: ["hub.*"], decision: REQUIRE_APPROVAL }]
`);
  const tally = new PatternTally();
  const call = { upstream: "hub", type: "merge", match: null, rule: "ask", fate: "approved", amount: "0" };
  for (const operation of ["hub.pulls.approve", "hub.repos.createCommitStatus"])
    tally.add({ ...call, operation, agent: { id: "bot", roles: [] } });
  expect(suggestionsFrom(policy, tally.patterns, 1).flatMap(({ rule }) => rule.operations)).toEqual([
    "hub.repos.createCommitStatus",
  ]);
});
