import { type GivenKnowledge, keptCircumstances, pathsRead } from "../../app/knowledge.ts";
import type { DescribedSubject, Subject } from "../../kernel/model/action/action.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import { namesRead } from "../../kernel/model/policy/cel/expression.ts";
import { type KeptKnowledge, keptFacts } from "../../kernel/model/policy/knowledge.ts";
import { lookUpExpressions, type Operation } from "../../kernel/model/policy/operation.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { RecordedCall } from "./recorded.ts";

/** What a fact is asked for with, including the facts that it depends on. */
function definitionOf(policy: Policy, operation: Operation | undefined, fact: string): unknown {
  const lookUp = operation?.lookUps.get(fact);
  if (!operation || !lookUp) return null;
  return [
    policy.sourceOf(lookUp, operation)?.name,
    lookUp.values.map(({ part, name, expression }) => `${part}.${name}: ${expression.source}`).sort(),
    namesRead("facts", lookUpExpressions(lookUp)).map((earlier) => definitionOf(policy, operation, earlier)),
  ];
}

/** The kept facts that this policy would have looked up too. One that was kept in part serves if no more of it is read. */
function usableFacts(
  policy: Policy,
  subject: DescribedSubject,
  original: Policy,
  then: Subject,
  kept: KeptKnowledge,
): JsonObject {
  const facts = kept.facts.filter(({ name, whole }) => {
    const asked = (by: Policy, { operation }: Subject): string =>
      JSON.stringify(definitionOf(by, by.declared(operation), name));
    const read = (by: Policy, of: Subject): Set<string> =>
      new Set(pathsRead(by, of, "facts", name).map((path) => JSON.stringify(path)));
    const readThen = read(original, then);
    return (
      asked(policy, subject) === asked(original, then) &&
      (whole !== undefined || [...read(policy, subject)].every((path) => readThen.has(path)))
    );
  });
  return keptFacts({ ...kept, facts }, true);
}

/** What fills a list in memory. */
function sourcesOf({ operations }: Policy, list: string): string {
  return JSON.stringify(
    operations
      .flatMap(({ name, remember }) => (remember.has(list) ? `${name}: ${remember.get(list)?.source}` : []))
      .sort(),
  );
}

/** What was kept of a call, as far as it is also what `policy` would have known. `original` made the call's decision. */
export function recalledFor(
  policy: Policy,
  original: Policy | null,
  { knowledge, subjects, session }: RecordedCall,
): (subject: DescribedSubject, index: number) => GivenKnowledge {
  return (subject, index) => {
    const [kept, then] = [knowledge?.[index], subjects?.[index]];
    const known = keptCircumstances(kept, session);
    if (!kept || !then || !original) return { ...known, facts: {}, memory: {} };
    if (policy.hash === original.hash) return { ...known, facts: keptFacts(kept, true) };
    const lists = Object.entries(known.memory).filter(
      ([name]) => sourcesOf(policy, name) === sourcesOf(original, name),
    );
    return {
      ...known,
      facts: usableFacts(policy, subject, original, then, kept),
      memory: Object.fromEntries(lists),
    };
  };
}
