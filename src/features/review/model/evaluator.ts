import * as z from "zod";
import type { DescribedSubject, RequestFacts } from "../../../kernel/model/action/action.ts";
import { parseUnits } from "../../../kernel/model/action/amount.ts";
import { describeSubject, unreadFacts } from "../../../kernel/model/action/subject.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../kernel/model/json/value.ts";
import {
  REQUEST_VARIABLES,
  RequestBindings,
  RULE_VARIABLES,
} from "../../../kernel/model/policy/cel/bindings.ts";
import type { Expression } from "../../../kernel/model/policy/cel/expression.ts";
import { type Decision, decide } from "../../../kernel/model/policy/decide.ts";
import { escalate } from "../../../kernel/model/policy/escalate.ts";
import { compileAt, undeclaredOperation } from "../../../kernel/model/policy/operation.ts";
import { Policy } from "../../../kernel/model/policy/policy.ts";
import { policySchema } from "../../../kernel/model/policy/schema/policy.ts";
import { compileUpstream } from "../../../kernel/model/policy/upstream.ts";
import type { Report } from "../../../kernel/model/policy/yaml-file.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { formatDuration } from "../../../kernel/model/time.ts";
import { placeOf } from "./differences.ts";
import { statementTime } from "./statements.ts";

/** The gateway's own `decide` and `escalate`: the one evaluator that a review can run. */
export const EVALUATOR = "countersign-policy/1";

/** Every rule runs on every subject, each for a bounded number of steps. */
const MAX_EVALUATIONS = 20_000;

const text = z.string();
const jsonObject = z.custom<JsonObject>(isJsonObject, "must be an object");
const parametersSchema = z.object({
  path: jsonObject,
  query: jsonObject,
  body: z.custom<Json>((value) => value !== undefined, "is absent"),
});

const knowledgeSchema = z.object({
  facts: jsonObject,
  unread: z.array(text),
  session: jsonObject,
  memory: z.record(text, z.array(text).nullable()),
  skipped: z.literal(true).optional(),
});

const subjectSchema = z.object({
  operation: text,
  type: text,
  formerly: z.object({ operation: text, type: text }).optional(),
  target: text.nullable(),
  amount: text.refine((amount) => parseUnits(amount) !== null, "must be a decimal").nullable(),
  currency: text.nullish(),
  known: z.boolean(),
  sensitivity: z.int(),
  method: text,
  headers: z.record(text, text),
  unreadable: text.nullable(),
  knowledge: knowledgeSchema.optional(),
  awaits: z.array(text).optional(),
  /** Only where the rules saw other parameters than the action's. */
  parameters: parametersSchema.optional(),
});

const inputsSchema = z.object({
  action_hash: text,
  policy_hash: text,
  at: statementTime,
  agent: z.object({ id: text, roles: z.array(text), owner: text.optional(), record: jsonObject.optional() }),
  subjects: z.tuple([subjectSchema], subjectSchema),
  exceeded_budgets: z.array(text),
  /** What the rules read and the gateway no longer has. */
  not_kept: z.array(text).optional(),
});

const { risk, rules, budgets, conditions } = policySchema.shape;

const denominationSchema = z.object({
  currency: text.regex(/^[A-Z]{3}$/).optional(),
  decimals: z.int().min(0).max(8).optional(),
});

const evaluationSchema = z.object({
  assessment: z.object({ inputs: inputsSchema }),
  action: z.object({ parameters: parametersSchema, execution_count: z.int().min(1).max(1_000_000) }),
  policy: z.object({
    mode: z.enum(["enforce", "observe"]),
    amounts: z.record(text, text),
    currencies: z.record(text, text).default({}),
    conditions,
    risk: z.custom(isJsonObject, "must be an object").pipe(risk),
    rules: rules.unwrap(),
    budgets: budgets.unwrap(),
    /** By budget. It takes every operation that a budget counts to tell, and the excerpt has only its own. */
    budget_units: z.record(text, denominationSchema).default({}),
  }),
});

export type Inputs = z.infer<typeof inputsSchema>;
type Excerpt = z.infer<typeof evaluationSchema>["policy"];

type MoneyValue = "amount" | "currency";

export interface PacketEvaluation {
  inputs: Inputs;
  decision: Decision;
  /** The declared values that are not what the policy reads from the parameters and the facts. */
  misstated: { operation: string; value: MoneyValue }[];
}

/** A decision in the packet's spelling. */
export function resultOf({ monitorEvery, terms, ...decision }: Decision): object {
  return {
    ...decision,
    monitor_every: monitorEvery === null ? null : formatDuration(monitorEvery),
    terms: {
      expires_in: formatDuration(terms.expiresIn),
      use_within: formatDuration(terms.useWithin),
      max_executions: terms.maxExecutions,
    },
  };
}

const UPSTREAM = "reviewed";

/** A decision reads nothing of an upstream but its mode, so the excerpt has no address and gets a stand-in. */
function policyOf({ mode, amounts, currencies, budget_units, ...excerpt }: Excerpt, report: Report): Policy {
  const frame = policySchema.parse({
    gateway: "review",
    upstreams: { [UPSTREAM]: { url: "https://upstream.invalid", mode } },
  });
  const upstreams = Object.entries(frame.upstreams).map(
    ([name, document]) => [name, compileUpstream(name, document, report)] as const,
  );
  const compiled = excerpt.rules.map((rule, index) => ({
    ...rule,
    condition: compileAt(rule.when, RULE_VARIABLES, ["rules", index, "when"], report, excerpt.conditions),
  }));
  return new Policy("", { ...frame, ...excerpt }, new Map(upstreams), compiled);
}

function misstates(
  policy: Policy,
  subject: DescribedSubject,
  value: MoneyValue,
  expression: Expression,
): boolean {
  const { facts } = subject;
  const declared = subject[value] ?? null;
  // A call that is blocked whatever its facts are has no value that would come from them.
  if (
    facts.knowledge?.skipped &&
    unreadFacts(expression, new RequestBindings(facts), facts.knowledge).length > 0
  )
    return declared !== null;
  const operation = { ...undeclaredOperation(subject.operation, 0, subject.type), [value]: expression };
  const read = describeSubject(policy, operation, facts);
  return isRefusal(read) || (read[value] ?? null) !== declared;
}

/** Decides again from the packet alone. Gives what is wrong with the inputs if it cannot. */
export function evaluate(packet: JsonObject): PacketEvaluation | string {
  const parsed = evaluationSchema.safeParse(packet);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    return `${placeOf(issue?.path ?? [])}: ${issue?.message}`;
  }
  const { action, assessment, policy: excerpt } = parsed.data;
  const { inputs } = assessment;
  if (inputs.not_kept)
    return `the rules read ${inputs.not_kept.join(" and ")}, which the gateway has not kept`;
  if (inputs.subjects.length * (excerpt.rules.length + 1) > MAX_EVALUATIONS)
    return `policy.rules: rules times subjects may be at most ${MAX_EVALUATIONS}`;

  const problems: string[] = [];
  const report: Report = (location, message) =>
    problems.push(`${placeOf(["policy", ...location])}: ${message}`);
  const policy = policyOf(excerpt, report);
  const described = (declared: Inputs["subjects"][0]): DescribedSubject => {
    const { method, headers, unreadable, knowledge, parameters = action.parameters, ...subject } = declared;
    const facts: RequestFacts = { ...parameters, method, headers, unreadable, knowledge };
    return { ...subject, summary: null, facts };
  };
  const [first, ...rest] = inputs.subjects;
  const subjects: [DescribedSubject, ...DescribedSubject[]] = [described(first), ...rest.map(described)];
  const misstatedIn = (
    member: "amounts" | "currencies",
    value: MoneyValue,
  ): PacketEvaluation["misstated"] => {
    const sources = new Map(Object.entries(excerpt[member]));
    return subjects.flatMap((subject) => {
      const { operation } = subject;
      const expression = compileAt(sources.get(operation), REQUEST_VARIABLES, [member, operation], report);
      return expression && misstates(policy, subject, value, expression) ? [{ operation, value }] : [];
    });
  };
  const misstated = [...misstatedIn("amounts", "amount"), ...misstatedIn("currencies", "currency")];
  if (problems[0]) return problems[0];

  const occasion = { agent: inputs.agent, count: action.execution_count, now: Date.parse(inputs.at) };
  const units = new Map(Object.entries(excerpt.budget_units));
  const exceeded = inputs.exceeded_budgets
    .flatMap((id) => excerpt.budgets.find((one) => one.id === id) ?? [])
    .map((budget) => ({ ...budget, ...units.get(budget.id) }));
  return {
    inputs,
    decision: escalate(decide(policy, UPSTREAM, subjects, occasion), exceeded),
    misstated,
  };
}
