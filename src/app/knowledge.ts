import type { DescribedSubject, Description, Knowledge, Subject } from "../kernel/model/action/action.ts";
import { parseOwnJson } from "../kernel/model/json/parse.ts";
import type { JsonObject } from "../kernel/model/json/value.ts";
import { namesRead } from "../kernel/model/policy/cel/expression.ts";
import type { Occasion } from "../kernel/model/policy/judge.ts";
import {
  isBlockedAnyway,
  type KeptKnowledge,
  wantedFacts,
  withKnowledge,
} from "../kernel/model/policy/knowledge.ts";
import { type Policy, selectsAgent } from "../kernel/model/policy/policy.ts";
import { isRefusal, type Refusal } from "../kernel/model/refusal.ts";
/** What stands in for look-ups, the session and memory where a call is judged without them. */
export interface GivenKnowledge {
  facts: JsonObject;
  /** Null when the call had a session whose context is not known. */
  session: JsonObject | null;
  /** A list that is left out is not known. */
  memory: Knowledge["memory"];
}

export interface InformedOffline {
  subjects: Description["subjects"];
  /** What the rules read and nobody gave, as in `facts.charge`. A decision made without it proves nothing. */
  lacking: string[];
}

/** Gives facts in the order that the gateway looks them up, so a call that it blocks unseen is blocked unseen here too. */
function withGivenFacts(
  policy: Policy,
  described: DescribedSubject,
  occasion: Occasion,
  { facts: given, session, memory }: GivenKnowledge,
): DescribedSubject | Refusal {
  const [upstream = ""] = described.operation.split(".");
  const isObserved = policy.upstreams.get(upstream)?.settings.mode === "observe";
  const facts: JsonObject = {};
  const known = { facts, session: session ?? {}, memory };
  for (;;) {
    const subject = withKnowledge(policy, described, known);
    if (isRefusal(subject)) return subject;
    const wanted = wantedFacts(policy, subject, occasion);
    if (wanted.length > 0 && !isObserved && isBlockedAnyway(policy, subject, occasion))
      return withKnowledge(policy, described, { ...known, skipped: true });
    const found = wanted.filter((name) => Object.hasOwn(given, name));
    if (found.length === 0) return subject;
    for (const name of found) facts[name] = given[name] ?? null;
  }
}

function lackingOf(
  policy: Policy,
  subject: DescribedSubject,
  occasion: Occasion,
  given: GivenKnowledge,
): string[] {
  const conditions = policy
    .rulesFor(subject)
    .filter((rule) => selectsAgent(rule, occasion.agent))
    .map(({ condition }) => condition);
  const facts = subject.facts.knowledge?.skipped ? [] : wantedFacts(policy, subject, occasion);
  const lists = namesRead("memory", conditions).filter((name) => !Object.hasOwn(given.memory, name));
  const readsSession = namesRead("session", policy.needsOf(subject)?.expressions ?? []).length > 0;
  return [
    ...facts.map((name) => `facts.${name}`),
    ...lists.map((name) => `memory.${name}`),
    ...(readsSession && given.session === null ? ["session"] : []),
  ];
}

/** A call's subjects as the gateway would judge them, had it known what is given. It looks nothing up. */
export function informOffline(
  policy: Policy,
  { subjects }: Description,
  occasion: Occasion,
  givenFor: (subject: DescribedSubject, index: number) => GivenKnowledge,
): InformedOffline | Refusal {
  const informed: InformedOffline = { subjects: [...subjects], lacking: [] };
  for (const [index, described] of subjects.entries()) {
    if (!policy.needsOf(described)) continue;
    const given = givenFor(described, index);
    const subject = withGivenFacts(policy, described, occasion, given);
    if (isRefusal(subject)) return subject;
    informed.subjects[index] = subject;
    informed.lacking.push(...lackingOf(policy, subject, occasion, given));
  }
  return { ...informed, lacking: [...new Set(informed.lacking)] };
}

/** The context and memory that were kept of a call. One without a session had no context to keep. */
export function keptCircumstances(
  kept: KeptKnowledge | undefined,
  session: string | null | undefined,
): Omit<GivenKnowledge, "facts"> {
  const unkept = session ? null : {};
  return { session: kept ? parseOwnJson<JsonObject>(kept.session) : unkept, memory: kept?.memory ?? {} };
}

/** The paths below a variable that judging an operation can read. */
export function pathsRead(
  policy: Policy,
  subject: Pick<Subject, "operation" | "type">,
  ...root: string[]
): string[][] {
  return (policy.needsOf(subject)?.expressions ?? [])
    .flatMap((expression) => expression?.reads ?? [])
    .filter((read) => root.every((key, index) => read[index] === key))
    .map((read) => read.slice(root.length));
}
