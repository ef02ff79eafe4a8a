import type { DescribedSubject } from "../../../kernel/model/action/action.ts";
import { describeRequirements } from "../../../kernel/model/action/quorum.ts";
import { parseJson } from "../../../kernel/model/json/parse.ts";
import type { Json, JsonObject } from "../../../kernel/model/json/value.ts";
import { formatMoney } from "../../../kernel/model/money.ts";
import type { Decision } from "../../../kernel/model/policy/decide.ts";
import { explainSubject, type SubjectExplanation } from "../../../kernel/model/policy/explain.ts";
import { type Occasion, waitsForFacts } from "../../../kernel/model/policy/judge.ts";
import { type Policy, selectsAgent } from "../../../kernel/model/policy/policy.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { Failure, wrongUse } from "../failure.ts";
import { readData, splitHeader } from "../options.ts";
import { details, show, table } from "../output.ts";
import { readPolicyFile } from "../policy-file.ts";
import { type Trial, trialSchema } from "./cases.ts";
import { finalDecision, tryRequest } from "./trial.ts";

export interface ExplainFlags {
  data?: string;
  header?: string[];
  agent?: string;
  role?: string[];
  count?: number;
  now?: string;
  facts?: string;
  session?: string;
  memory?: string;
  spent?: string;
}

/** The upstream, then a method and a path, or an MCP tool's name alone. */
export type RequestWords = [upstream: string, methodOrTool: string, path: string | undefined];

function jsonOf(flag: string, text: string | undefined): Json | undefined {
  if (text === undefined) return undefined;
  const json = parseJson(text, `--${flag}`);
  if (isRefusal(json)) throw wrongUse(json.detail);
  return json.value;
}

function trialOf([upstream, word, path]: RequestWords, { data, header = [], ...flags }: ExplainFlags): Trial {
  const body = readData(data);
  const headers = header.map(splitHeader);
  const call =
    path === undefined
      ? { tool: word, arguments: jsonOf("data", body ?? "{}") }
      : { method: word, path, body };
  const known = (["facts", "session", "memory", "spent"] as const).map((flag) => [
    flag,
    jsonOf(flag, readData(flags[flag])),
  ]);
  const parsed = trialSchema.safeParse({
    agent: { id: flags.agent, roles: flags.role?.flatMap((roles) => roles.split(",")) },
    request: { upstream, headers: Object.fromEntries(headers), ...call },
    ...Object.fromEntries(known),
    execution_count: flags.count,
    now: flags.now,
  });
  if (parsed.success) return parsed.data;
  throw wrongUse(parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("\n"));
}

interface Explained extends SubjectExplanation {
  currency: string | null;
  money: string | null;
  /** Those that the gateway would look up. */
  facts: JsonObject;
}

function explained(policy: Policy, subject: DescribedSubject, occasion: Occasion): Explained {
  const {
    amount,
    currency = null,
    facts: { knowledge },
  } = subject;
  const explanation = explainSubject(policy, subject, occasion);
  const unseen = (knowledge?.skipped ? policy.rulesFor(subject) : [])
    .filter((rule) => selectsAgent(rule, occasion.agent) && waitsForFacts(rule, subject))
    .map(({ id }) => id);
  const why = "the call is blocked whatever its facts are, so none is looked up";
  return {
    ...explanation,
    rules: explanation.rules.map((rule) => (unseen.includes(rule.id) ? { ...rule, why } : rule)),
    currency,
    money: amount !== null && currency ? formatMoney(amount, subject) : null,
    facts: knowledge?.facts ?? {},
  };
}

function subjectText(
  subject: Explained,
  { execution_count: count, spent }: Trial,
  threshold: number,
): string {
  const { risk, amount, money } = subject;
  const { base, role, amount: forAmount, target } = risk.parts;
  const sum = base + role + forAmount + target;
  const arithmetic = `base ${base} + role ${role} + amount ${forAmount} + target ${target} = ${sum}`;
  const facts = details({
    Operation: `${subject.operation} (${subject.type})`,
    Target: subject.target,
    Amount:
      amount === null
        ? "not given, so larger than any number"
        : (money ?? amount) + (count > 1 ? ` × ${count}` : ""),
    Facts: Object.entries(subject.facts).map(([name, value]) => `${name}: ${JSON.stringify(value)}`),
    Risk: `${arithmetic}${sum === risk.score ? "" : `, capped to ${risk.score}`}: ${risk.level} (approval from ${threshold})`,
    Budgets: subject.budgets.map((budget) => (spent ? budget : `${budget}, not counted here`)),
  });
  const rules = table(
    subject.rules,
    {
      RULE: ({ id }) => id,
      DECIDES: ({ decision, shadow }) => decision + (shadow ? " (shadow)" : ""),
      RESULT: ({ result }) => result,
      BECAUSE: ({ why }) => why.replace(/\s+/g, " "),
    },
    "The policy has no rules.",
  );
  return `${facts}\n\n${rules}`;
}

function decisionText({ decision, observed, reasons, requirements }: Decision): string {
  return details({
    Decision:
      decision + (observed ? `, as the upstream is only observed; enforced, it would be ${observed}` : ""),
    Why: reasons,
    Approvers: requirements.length > 0 ? describeRequirements(requirements) : null,
  });
}

export async function explainRequest(path: string, words: RequestWords, flags: ExplainFlags): Promise<void> {
  const { policy } = readPolicyFile(path);
  const trial = trialOf(words, flags);
  const tried = await tryRequest(policy, trial);
  if (isRefusal(tried)) {
    const { refused: code, detail: message } = tried;
    throw new Failure(`Refused before any rule, as ${code}: ${message}`, 1, { error: { code, message } });
  }
  if (tried.mistakes.length > 0)
    throw wrongUse([...tried.mistakes, "See --facts, --memory and --spent in --help."].join("\n"));
  const decision = finalDecision(tried);
  const subjects = tried.subjects.map((subject) => explained(policy, subject, tried.occasion));
  const { reasons, rules, risk, requirements, observed } = decision;
  show({ decision: decision.decision, reasons, rules, risk, requirements, observed, subjects }, () =>
    [
      ...subjects.map((subject) => subjectText(subject, trial, policy.settings.risk.approval_at)),
      decisionText(decision),
    ].join("\n\n"),
  );
}
