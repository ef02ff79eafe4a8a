import { canonicalJson } from "../../../kernel/model/json/canonical.ts";
import { YamlFile } from "../../../kernel/model/policy/yaml-file.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import { wrongUse } from "../failure.ts";
import { readText } from "../files.ts";
import { show } from "../output.ts";
import { problemsFailure, readPolicyFile } from "../policy-file.ts";
import { casesSchema, type Expectation } from "./cases.ts";
import { finalDecision, type Tried, tryRequest } from "./trial.ts";

interface CaseResult {
  file: string;
  line: number;
  name: string;
  ok: boolean;
  problems: string[];
}

function factsOf(tried: Tried | Refusal): Expectation {
  if (isRefusal(tried))
    return { refusal: tried.refused, ...(tried.refused === "policy_blocked" && { decision: "BLOCK" }) };
  const { decision, rules, risk, shadow, observed, requirements, subject } = finalDecision(tried);
  const { subjects, over } = tried;
  const { operation, target, amount, currency = null } = subjects[subject] ?? subjects[0];
  const approvers = requirements.flatMap(({ role, count, owner }) =>
    Array<string>(count).fill(owner === "only" ? "owner" : role),
  );
  const blocked = decision === "BLOCK" ? "policy_blocked" : undefined;
  return {
    decision,
    refusal: over ? "budget_exceeded" : blocked,
    operation,
    target,
    amount,
    currency,
    rules,
    approvers,
    risk: risk.score,
    shadow,
    observed,
  };
}

function spelled(value: unknown): string {
  if (value === undefined) return "none";
  return typeof value === "string" ? value : canonicalJson(Array.isArray(value) ? value.toSorted() : value);
}

function mismatches(expected: Expectation, tried: Tried | Refusal): string[] {
  if (!isRefusal(tried) && tried.mistakes.length > 0) return tried.mistakes;
  const actual = new Map(Object.entries(factsOf(tried)));
  const wrong = Object.entries(expected)
    .filter(([key, value]) => spelled(value) !== spelled(actual.get(key)))
    .map(([key, value]) => `${key}: expected ${spelled(value)}, got ${spelled(actual.get(key))}`);
  if (wrong.length === 0) return wrong;
  return [
    ...wrong,
    ...(isRefusal(tried) ? [`${tried.refused}: ${tried.detail}`] : finalDecision(tried).reasons),
  ];
}

function resultText({ file, line, name, ok, problems }: CaseResult): string {
  if (ok) return `ok    ${name}`;
  return [`FAIL  ${name} (${file}, line ${line})`, ...problems.map((problem) => `      ${problem}`)].join(
    "\n",
  );
}

export async function testPolicy(policyPath: string, casePaths: string[]): Promise<void> {
  if (/\.test\.ya?ml$/i.test(policyPath) && casePaths.length === 0)
    throw wrongUse(
      `${policyPath} is named as a test file. Give the policy first: policy test POLICY [CASES…]`,
    );
  const { policy } = readPolicyFile(policyPath);
  const beside = policyPath.replace(/(\.(ya?ml|json))?$/i, (suffix) => `.test${suffix || ".yaml"}`);
  const results: CaseResult[] = [];
  const exercised = new Set<string>();
  for (const path of casePaths.length > 0 ? casePaths : [beside]) {
    const file = new YamlFile(readText(path));
    const parsed = file.parse(casesSchema);
    if (!parsed) throw problemsFailure(path, file.problems);
    for (const [index, { name, expect, ...trial }] of parsed.cases.entries()) {
      const tried = await tryRequest(policy, trial);
      const problems = mismatches(expect, tried);
      results.push({
        file: path,
        line: file.lineOf(["cases", index]),
        name,
        ok: problems.length === 0,
        problems,
      });
      if (isRefusal(tried) || tried.mistakes.length > 0) continue;
      for (const id of [...tried.decision.rules, ...Object.keys(tried.decision.shadow)]) exercised.add(id);
    }
  }
  const failed = results.filter(({ ok }) => !ok).length;
  const passed = results.length - failed;
  const untested = policy.rules.map(({ id }) => id).filter((id) => !exercised.has(id));
  show({ ok: failed === 0, passed, failed, untested_rules: untested, cases: results }, () =>
    [
      ...results.map(resultText),
      "",
      `${passed} passed, ${failed} failed.`,
      ...(untested.length > 0 ? [`No case matches these rules: ${untested.join(", ")}.`] : []),
    ].join("\n"),
  );
  if (failed > 0) process.exitCode = 1;
}
