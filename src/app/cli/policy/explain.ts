import { describeRequirements } from "../../../kernel/model/action/quorum.ts";
import { parseJson } from "../../../kernel/model/json/parse.ts";
import type { Json } from "../../../kernel/model/json/value.ts";
import type { Decision } from "../../../kernel/model/policy/decide.ts";
import { explainSubject, type SubjectExplanation } from "../../../kernel/model/policy/explain.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { Failure, wrongUse } from "../failure.ts";
import { readData, splitHeader } from "../options.ts";
import { details, show, table } from "../output.ts";
import { readPolicyFile } from "../policy-file.ts";
import { type Trial, trialSchema } from "./cases.ts";
import { tryRequest } from "./trial.ts";

export interface ExplainFlags {
  data?: string;
  header?: string[];
  agent?: string;
  role?: string[];
  count?: number;
  now?: string;
}

/** The upstream, then a method and a path, or an MCP tool's name alone. */
export type RequestWords = [upstream: string, methodOrTool: string, path: string | undefined];

function argumentsOf(text: string): Json {
  const json = parseJson(text, "--data");
  if (isRefusal(json)) throw wrongUse(json.detail);
  return json.value;
}

function trialOf([upstream, word, path]: RequestWords, { data, header = [], ...flags }: ExplainFlags): Trial {
  const body = readData(data);
  const headers = header.map(splitHeader);
  const call =
    path === undefined ? { tool: word, arguments: argumentsOf(body ?? "{}") } : { method: word, path, body };
  const parsed = trialSchema.safeParse({
    agent: { id: flags.agent, roles: flags.role?.flatMap((roles) => roles.split(",")) },
    request: { upstream, headers: Object.fromEntries(headers), ...call },
    execution_count: flags.count,
    now: flags.now,
  });
  if (parsed.success) return parsed.data;
  throw wrongUse(parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("\n"));
}

function subjectText(subject: SubjectExplanation, count: number, threshold: number): string {
  const { risk, amount } = subject;
  const { base, role, amount: forAmount, target } = risk.parts;
  const sum = base + role + forAmount + target;
  const arithmetic = `base ${base} + role ${role} + amount ${forAmount} + target ${target} = ${sum}`;
  const facts = details({
    Operation: `${subject.operation} (${subject.type})`,
    Target: subject.target,
    Amount:
      amount === null ? "not given, so larger than any number" : amount + (count > 1 ? ` × ${count}` : ""),
    Risk: `${arithmetic}${sum === risk.score ? "" : `, capped to ${risk.score}`}: ${risk.level} (approval from ${threshold})`,
    Budgets: subject.budgets.map((budget) => `${budget}, not counted here`),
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
  const tried = await tryRequest(policy, trialOf(words, flags));
  if (isRefusal(tried)) {
    const { refused: code, detail: message } = tried;
    throw new Failure(`Refused before any rule, as ${code}: ${message}`, 1, { error: { code, message } });
  }
  const { description, occasion, decision } = tried;
  const subjects = description.subjects.map((subject) => explainSubject(policy, subject, occasion));
  const { reasons, rules, risk, requirements, observed } = decision;
  show({ decision: decision.decision, reasons, rules, risk, requirements, observed, subjects }, () =>
    [
      ...subjects.map((subject) => subjectText(subject, occasion.count, policy.settings.risk.approval_at)),
      decisionText(decision),
    ].join("\n\n"),
  );
}
