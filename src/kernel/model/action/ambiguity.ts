import { getMember, isJsonObject, type Json } from "../json/value.ts";
import { ANY_KEY, type Read } from "../policy/cel/syntax.ts";
import type { Operation } from "../policy/operation.ts";
import { type Refusal, refuse } from "../refusal.ts";
import { quoted } from "../text.ts";
import type { RequestFacts } from "./action.ts";
import { repeatedName } from "./fields.ts";
import type { Doubts } from "./form.ts";

/** Go matches JSON keys in any case, and form parsers trim spaces and stray brackets. */
function fold(name: string): string {
  return name
    .replace(/[\s[\]\0]/g, "")
    .toUpperCase()
    .toLowerCase();
}

function keysLike(value: Json, name: string): string[] {
  const folded = fold(name);
  return isJsonObject(value) ? Object.keys(value).filter((key) => fold(key) === folded) : [];
}

function ambiguous(detail: string): Refusal {
  return refuse("ambiguous_request", detail);
}

function doubtAlong(value: Json, keys: string[], name: string, doubts: Doubts): Refusal | null {
  if (doubts.repeated.has(value)) return repeatedName(name);
  const [key, ...below] = keys;
  if (key === undefined || typeof value !== "object" || value === null) return null;
  if (key === ANY_KEY) {
    for (const [index, member] of Object.entries(value)) {
      const doubt = doubtAlong(member, below, Array.isArray(value) ? name : index, doubts);
      if (doubt) return doubt;
    }
    return null;
  }
  const lookalike = keysLike(value, key).find((other) => other !== key);
  if (lookalike !== undefined) {
    return ambiguous(`The policy reads "${key}", and the upstream could take ${quoted(lookalike)} for it.`);
  }
  const member = isJsonObject(value) ? getMember(value, key) : undefined;
  return member === undefined ? null : doubtAlong(member, below, key, doubts);
}

/** Refuses a request in which the upstream could find another value than the policy did for a name that it reads. */
export function findAmbiguity(
  operation: Operation,
  reads: Read[],
  facts: RequestFacts,
  doubts: Doubts,
): Refusal | null {
  const declared = [...Object.keys(operation.fields), ...operation.required].map((name) => name.split("."));
  const everywhere = declared.flatMap((keys) => [
    ["body", ...keys],
    ["query", ...keys],
  ]);

  for (const [variable, ...keys] of [...reads, ...everywhere]) {
    const doubt = doubtAlong(variable === "body" ? facts.body : facts.query, keys, variable ?? "", doubts);
    if (doubt) return doubt;
    const [name] = keys;
    if (name === undefined || name === ANY_KEY) continue;
    if (doubts.afterSemicolon.some((other) => fold(other) === fold(name))) {
      return ambiguous(
        `"${name}" follows a ";", which some servers read as "&". Write the semicolon as %3B.`,
      );
    }
    if (keysLike(facts.query, name).length > 0 && keysLike(facts.body, name).length > 0) {
      return ambiguous(
        `"${name}" is in both the query and the body, and the policy reads it. Send it in one.`,
      );
    }
  }

  // Many servers merge query and body, so a name in the place that the policy ignores could still act.
  for (const [variable, name] of reads) {
    const other = variable === "body" ? "query" : "body";
    if (name === undefined || keysLike(facts[other], name).length === 0) continue;
    if (!reads.some((read) => read[0] === other && read[1] === name)) {
      return ambiguous(
        `"${name}" is in the ${other}, and the policy reads it from the ${variable}. Send it there.`,
      );
    }
  }
  return null;
}
