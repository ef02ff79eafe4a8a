import { heldRequest } from "../../kernel/actions/held-payloads.ts";
import type { CallerContext } from "../../kernel/context.ts";
import { POLICY } from "../../kernel/control/snapshot.ts";
import { describeRequest } from "../../kernel/describe.ts";
import type { DescribedSubject, Description } from "../../kernel/model/action/action.ts";
import { hashJson } from "../../kernel/model/hash.ts";
import { canonicalJson } from "../../kernel/model/json/canonical.ts";
import { isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import { denominated } from "../../kernel/model/policy/budget-currency.ts";
import type { NamedConditions } from "../../kernel/model/policy/cel/named.ts";
import type { Decision } from "../../kernel/model/policy/decide.ts";
import { loadPolicy } from "../../kernel/model/policy/load.ts";
import type { Policy, Rule } from "../../kernel/model/policy/policy.ts";
import { YamlFile } from "../../kernel/model/policy/yaml-file.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { timestamp } from "../../kernel/model/time.ts";
import { ownIssuer } from "../../kernel/model/token/token.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import type { StoredAction } from "../../kernel/shard/actions.ts";
import { asJudged } from "./known.ts";
import { EVALUATOR, type Inputs, resultOf } from "./model/evaluator.ts";
import type { ReviewInputs } from "./shard/inputs.ts";

/** A policy, and its file's value before any default or unit is applied. */
interface Source {
  policy: Policy;
  written: unknown;
}

/** Memoised by the text's hash: parsing a large policy is slow, and most packets share one. */
let latest: Source | undefined;

/** Null if the policy is no longer kept, or no longer loads. */
async function sourceOf({ snapshot, stubs, policies }: CallerContext, hash: string): Promise<Source | null> {
  if (latest?.policy.hash === hash) return latest;
  const active = snapshot.get(POLICY);
  const stored = active.hash === hash ? active : await askControl(stubs, "policyByHash", { hash });
  if (!stored) return null;
  const policy = stored === active ? snapshot.policy : loadPolicy(stored.text, policies.keys);
  if (Array.isArray(policy)) return null;
  latest = { policy, written: new YamlFile(stored.text).value };
  return latest;
}

/** An action keeps only the sentences of the budgets that escalated it, in the order that they did. */
function exceededBudgets({ settings }: Policy, { reasons }: Decision): string[] {
  return reasons.flatMap(
    (reason) =>
      settings.budgets.find((budget) => reason.startsWith(`It goes over the budget "${budget.id}" (`))?.id ??
      [],
  );
}

function entriesNamed(list: Json | undefined, ids: string[]): Json[] {
  const named = new Set<Json | undefined>(ids);
  return Array.isArray(list) ? list.filter((entry) => isJsonObject(entry) && named.has(entry.id)) : [];
}

/** The named conditions that these rules use, and those that they use in turn. */
function conditionsUsed({ settings }: Policy, rules: Rule[]): NamedConditions {
  const namesIn = (source = ""): string[] =>
    [...source.matchAll(/\bconditions\W+(\w+)/g)].map(([, name = ""]) => name);
  const used = new Set(rules.flatMap(({ when }) => namesIn(when)));
  const named = new Map(Object.entries(settings.conditions));
  for (const name of used) for (const inner of namesIn(named.get(name))) used.add(inner);
  return Object.fromEntries([...named].filter(([name]) => used.has(name)));
}

/** Only what the decision can read. People who may not see the policy get no address, credential or comment. */
function excerptOf({ policy, written }: Source, { upstream, subjects, decision }: StoredAction): object {
  const { risk = {}, rules, budgets } = isJsonObject(written) ? written : {};
  const { settings, operations } = policy.upstreams.get(upstream) ?? {};
  const sources = (value: "amount" | "currency"): object =>
    Object.fromEntries(
      subjects.flatMap(({ operation }) => {
        const expression = operations?.get(operation.slice(upstream.length + 1))?.[value];
        return expression ? [[operation, expression.source]] : [];
      }),
    );
  const relevant = subjects.flatMap((subject) => policy.rulesFor(subject));
  const exceeded = exceededBudgets(policy, decision);
  const units = policy.settings.budgets
    .filter(({ id }) => exceeded.includes(id))
    .map((budget) => denominated(policy, budget))
    .flatMap(({ id, currency, decimals }) => (currency ? [[id, { currency, decimals }]] : []));
  return {
    mode: settings?.mode,
    amounts: sources("amount"),
    currencies: sources("currency"),
    conditions: conditionsUsed(policy, relevant),
    risk,
    rules: entriesNamed(
      rules,
      relevant.map(({ id }) => id),
    ),
    budgets: entriesNamed(budgets, exceeded),
    ...(units.length > 0 && { budget_units: Object.fromEntries(units) }),
  };
}

function declaredSubjects({ subjects, parameters }: Description): Inputs["subjects"] {
  const shared = canonicalJson(parameters);
  const declared = ({ summary, facts, ...subject }: DescribedSubject): Inputs["subjects"][0] => {
    const { method, headers, unreadable, knowledge, path, query, body } = facts;
    const own = { path, query, body };
    return {
      ...subject,
      method,
      headers,
      unreadable,
      knowledge,
      parameters: canonicalJson(own) === shared ? undefined : own,
    };
  };
  const [first, ...rest] = subjects;
  return [declared(first), ...rest.map(declared)];
}

async function inputsOf(
  { env }: CallerContext,
  policy: Policy,
  inputs: ReviewInputs,
): Promise<Inputs | undefined> {
  const { action, payload } = inputs;
  const description = payload && (await describeRequest(policy, await heldRequest(env, action.id, payload)));
  if (!description || isRefusal(description)) return undefined;
  const judged = asJudged(policy, description, inputs);
  if (isRefusal(judged)) return undefined;
  const { policyHash, at, agent } = action.assessment;
  return {
    action_hash: action.actionHash,
    policy_hash: policyHash,
    at: timestamp(at),
    agent,
    subjects: declaredSubjects({ ...description, subjects: judged.subjects }),
    ...(judged.lacking.length > 0 && { not_kept: judged.lacking }),
    exceeded_budgets: exceededBudgets(policy, action.decision),
  };
}

/** The stored decision, with all that it takes to make it again. What is no longer kept is left out. */
export async function assessmentParts(
  context: CallerContext,
  inputs: ReviewInputs,
): Promise<{ assessment: object; policy: object }> {
  const { action, evidence } = inputs;
  const { policyHash } = action.assessment;
  const source = await sourceOf(context, policyHash);
  const active = context.snapshot.policy;
  return {
    assessment: {
      evaluator: EVALUATOR,
      ...resultOf(action.decision),
      inputs: source ? await inputsOf(context, source.policy, inputs) : undefined,
      cites: evidence.map(hashJson),
    },
    policy: {
      hash: policyHash,
      replaced_by: active.hash === policyHash ? undefined : active.hash,
      audience: active.gateway,
      issuers: [ownIssuer(active.gateway)],
      ...(source && excerptOf(source, action)),
    },
  };
}
