import type { DescribedSubject, Knowledge } from "../action/action.ts";
import { unreadFacts, valuesOf } from "../action/subject.ts";
import { parseOwnJson } from "../json/parse.ts";
import { partsRead } from "../json/paths.ts";
import type { Json, JsonObject } from "../json/value.ts";
import { isRefusal, type Refusal } from "../refusal.ts";
import { namesRead } from "./cel/expression.ts";
import { circumstancesOf, judge, type Occasion, waitsForFacts } from "./judge.ts";
import type { Operation } from "./operation.ts";
import { type Policy, selectsAgent } from "./policy.ts";

/** A larger fact is kept only as far as the policy reads it, and a larger memory not at all. */
const MAX_KEPT_WHOLE = 16 * 1024;
const MAX_KEPT_PARTS = 64 * 1024;

/** The subject as it reads with this knowledge. Whoever judges without a gateway gives it by hand. */
export function withKnowledge(
  policy: Policy,
  subject: DescribedSubject,
  given: Partial<Omit<Knowledge, "unread">>,
): DescribedSubject | Refusal {
  const operation = policy.declared(subject.operation);
  const { facts = {}, session = {}, memory = {}, skipped } = given;
  const unread = [...(operation?.lookUps.keys() ?? [])].filter((name) => !Object.hasOwn(facts, name));
  const request = {
    ...subject.facts,
    knowledge: { facts, session, memory, unread, ...(skipped && { skipped }) },
  };
  const values = operation ? valuesOf(policy, operation, request) : { ...subject, facts: request };
  // A protocol may have given a target to an operation that declares none.
  return isRefusal(values) || operation?.target ? values : { ...values, target: subject.target };
}

/** Whether the rules block the call whatever its facts are, so that nothing need be looked up. */
export function isBlockedAnyway(policy: Policy, subject: DescribedSubject, occasion: Occasion): boolean {
  const rules = policy.rulesFor(subject).filter((rule) => !rule.shadow && selectsAgent(rule, occasion.agent));
  const certain = judge(policy, subject, occasion).results.filter(
    ({ rule }) => !rule.shadow && !waitsForFacts(rule, subject),
  );
  if (certain.some(({ rule, error }) => error !== null || rule.decision === "BLOCK")) return true;
  return (
    certain.length === 0 && !rules.some((rule) => rule.decision !== "BLOCK" && waitsForFacts(rule, subject))
  );
}

/** The facts to look up next. Knowing them can make further ones matter, so ask again until there are none. */
export function wantedFacts(policy: Policy, subject: DescribedSubject, occasion: Occasion): string[] {
  const { knowledge } = subject.facts;
  const operation = policy.declared(subject.operation);
  if (!operation || knowledge?.unread.length === 0) return [];
  const { bindings } = circumstancesOf(policy, subject, occasion);
  const rules = policy.rulesFor(subject).filter((rule) => selectsAgent(rule, occasion.agent));
  const budgets = policy.budgetsFor(subject, occasion.agent).map(({ id }) => policy.budgetConditions.get(id));
  const conditions = [...rules.map(({ condition }) => condition), ...budgets];
  // These are evaluated later, for another count or on the reply, when nothing can be looked up.
  const later = [
    ...operation.remember.values(),
    ...(rules.some((rule) => (rule.max_executions ?? 1) > 1) ? conditions : []),
  ];
  const wanted = [
    ...(subject.awaits ?? []),
    ...namesRead("facts", later),
    ...conditions.flatMap((one) => unreadFacts(one, bindings, knowledge)),
  ];
  return [...new Set(wanted)].filter(
    (name) => operation.lookUps.has(name) && (knowledge?.unread.includes(name) ?? true),
  );
}

/** Which of an operation's values come from a look-up. */
export function valuesFromFacts(
  operation: Operation | undefined,
): ("target" | "amount" | "currency" | "summary")[] {
  const values = ["target", "amount", "currency", "summary"] as const;
  return operation?.lookUps.size
    ? values.filter((value) => namesRead("facts", [operation[value]]).length > 0)
    : [];
}

export interface KeptFact {
  name: string;
  /** The operation that it was read from. */
  source: string;
  readAt: number;
  /** As JSON: the parts that the policy reads. Null if even they are too large. */
  mattered: string | null;
  /** As JSON: all of it, if it is small and has no hidden members. */
  whole?: string;
}

/** What is kept, for one subject, of what its rules saw. It goes wherever the request's values go. */
export interface KeptKnowledge {
  facts: KeptFact[];
  /** As JSON. */
  session: string;
  /** Null when it is too large to keep. */
  memory: Knowledge["memory"] | null;
}

export function keepKnowledge(
  policy: Policy,
  subject: DescribedSubject,
  readAt: (fact: string) => number,
): KeptKnowledge {
  const { facts = {}, session = {}, memory = {} } = subject.facts.knowledge ?? {};
  const operation = policy.declared(subject.operation);
  const reads = (policy.needsOf(subject)?.expressions ?? []).flatMap((expression) => expression?.reads ?? []);
  const kept = Object.entries(facts).map(([name, value]): KeptFact => {
    const lookUp = operation?.lookUps.get(name);
    const source = operation && lookUp && policy.sourceOf(lookUp, operation);
    const paths = reads
      .filter(([variable, fact]) => variable === "facts" && fact === name)
      .map((read) => read.slice(2));
    // A test for null, or a loop, reads a whole value, but only what is read below it matters.
    const deepest = paths.filter(
      (path) =>
        !paths.some(
          (other) => other.length > path.length && path.every((key, index) => key === other[index]),
        ),
    );
    const [whole, mattered] = [JSON.stringify(value), JSON.stringify(partsRead(value, deepest))];
    const keepsWhole = whole.length <= MAX_KEPT_WHOLE && !source?.hide.length;
    return {
      name,
      source: source?.name ?? "",
      readAt: readAt(name),
      mattered: mattered.length <= MAX_KEPT_PARTS ? mattered : null,
      ...(keepsWhole && { whole }),
    };
  });
  return {
    facts: kept,
    session: JSON.stringify(session),
    memory: JSON.stringify(memory).length <= MAX_KEPT_WHOLE ? memory : null,
  };
}

/** The facts that were kept. One that was kept only in part serves only the policy that it was kept for. */
export function keptFacts({ facts }: KeptKnowledge, isSamePolicy: boolean): JsonObject {
  return Object.fromEntries(
    facts.flatMap(({ name, whole, mattered }) => {
      const text = whole ?? (isSamePolicy ? mattered : null);
      return text === null ? [] : [[name, parseOwnJson<Json>(text)]];
    }),
  );
}
