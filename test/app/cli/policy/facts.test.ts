import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { factsPolicy } from "../../../kernel/facts/support.ts";
import { countersign } from "../../../support/cli.ts";
import { temporaryDir } from "../../../support/gateway.ts";

const cwd = temporaryDir();
afterAll(() => rmSync(cwd, { recursive: true }));

const more = `budgets:
  - { id: dollars, operations: [pay.refund], when: currency == "USD", amount: 1000, per: 24h }
  - { id: mails, operations: [crm.mail], calls: 2, per: 1h, on_exceed: REQUIRE_APPROVAL }`;
writeFileSync(join(cwd, "policy.yaml"), factsPolicy("https://api.example", { more }));

const CHARGE = { amount: 900, currency: "usd", customer: "cus_1" };
const agent = { roles: ["support"] };
const refund = (charge = {}) => ({
  agent,
  request: { upstream: "pay", method: "POST", path: "/refunds", body: { charge: "ch_1" } },
  facts: { charge: charge && { ...CHARGE, ...charge } },
});
const mail = {
  agent,
  request: { upstream: "crm", method: "POST", path: "/mail", body: { to: "a@example.com" } },
};

async function problemsOf(...cases) {
  const named = cases.map((one, name) => ({ name, ...one }));
  writeFileSync(join(cwd, "policy.test.yaml"), JSON.stringify({ cases: named }));
  const { json } = await countersign(["policy", "test", "--json"], { cwd });
  return json.cases.map(({ problems }) => problems.join(" "));
}

const explain = (...flags) =>
  countersign(
    ["policy", "explain", "policy.yaml", "pay", "POST", "/refunds", "-d", '{"charge":"ch_1"}', ...flags],
    { cwd },
  );

test("cases give facts, context, memory and earlier spending", async () => {
  const cases = [
    { ...refund(), expect: { decision: "ALLOW", amount: 900, currency: "USD" } },
    { ...refund({ amount: 9000 }), expect: "REQUIRE_APPROVAL" },
    { ...refund(null), expect: { decision: "REQUIRE_APPROVAL", amount: null, currency: null } },
    { ...refund(), session: { customer: "cus_2" }, expect: { decision: "BLOCK", rules: ["all", "own"] } },
    { ...refund(), agent: {}, facts: {}, expect: { decision: "BLOCK", rules: [] } },
    { ...refund(), spent: { dollars: { amount: 100 } }, expect: "ALLOW" },
    { ...refund(), spent: { dollars: { amount: 101 } }, expect: { refusal: "budget_exceeded" } },
    { ...refund({ currency: "eur" }), spent: { dollars: { amount: 1000 } }, expect: "ALLOW" },
    { ...refund({ amount: 1001 }), spent: {}, expect: "BLOCK" },
    { ...mail, expect: "ALLOW" },
    { ...mail, memory: { untrusted: ["ticket"] }, expect: "REQUIRE_APPROVAL" },
    { ...mail, memory: { untrusted: ["ticket"], emails: ["a@example.com"] }, expect: "ALLOW" },
    { ...mail, memory: { untrusted: null }, expect: "BLOCK" },
    { ...mail, spent: { mails: { calls: 1 } }, expect: "ALLOW" },
    {
      ...mail,
      spent: { mails: { calls: 2 } },
      expect: { decision: "REQUIRE_APPROVAL", approvers: ["approver"] },
    },
  ];
  expect(await problemsOf(...cases)).toEqual(cases.map(() => ""));
});

test("a case fails if it lacks a fact or misspells a name, even where the decision is the expected one", async () => {
  expect(
    await problemsOf(
      { ...refund(), facts: {}, session: { customer: "cus_1" }, expect: "BLOCK" },
      { ...refund(), facts: { charge: CHARGE, limit: {} }, expect: "ALLOW" },
      { ...mail, memory: { untrustd: ["ticket"] }, expect: "ALLOW" },
      { ...refund(), spent: { dollar: { amount: 1000 } }, expect: "ALLOW" },
      { ...refund(), spent: { dollars: { amount: 1000 } }, expect: "ALLOW" },
    ),
  ).toEqual(
    [
      /look up facts.charge/,
      /no fact "limit".*limits/,
      /remembers "untrustd".*untrusted/,
      /no budget "dollar".*dollars/,
      /got BLOCK.*budget "dollars"/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("explain shows the facts, the money and the budgets that count the call", async () => {
  const given = (currency) => [
    "--role",
    "support",
    "--facts",
    JSON.stringify({ charge: { ...CHARGE, currency } }),
  ];
  expect((await explain(...given("usd"), "--session", '{"customer":"cus_2"}')).stdout).toMatch(
    /Amount +\$9\.00\nFacts +charge: .*cus_1.*"dollars".*own +BLOCK +matches.*Decision +BLOCK/s,
  );
  const spent = ["--spent", '{"dollars":{"amount":500}}'];
  expect((await explain(...given("usd"), ...spent)).stdout).toMatch(
    /Decision +BLOCK\nWhy +It goes over the budget "dollars" \(\$10\.00 per 1d/,
  );
  expect((await explain(...given("jpy"), ...spent, "--json")).json).toMatchObject({
    decision: "ALLOW",
    subjects: [{ money: "¥900", budgets: [] }],
  });
});

test("explain names the fact that it lacks, and needs none for a call that is blocked anyway", async () => {
  expect(await explain("--role", "support")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("facts.charge"),
  });
  expect((await explain()).stdout).toMatch(/own +BLOCK +skipped +the call is blocked whatever its facts are/);
});
