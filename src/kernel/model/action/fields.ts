import { exactNumber, numberText, parseDecimal } from "../json/number.ts";
import { parseJson } from "../json/parse.ts";
import { getMember, isJsonObject, type Json, setMember } from "../json/value.ts";
import type { Operation } from "../policy/operation.ts";
import type { FieldType } from "../policy/schema/operation.ts";
import { isRefusal, type Refusal, refuse } from "../refusal.ts";
import { quoted } from "../text.ts";
import type { RequestFacts } from "./action.ts";
import type { Doubts } from "./form.ts";

const EXPECTED: Record<FieldType, string> = {
  string: "text",
  integer: "a whole number, such as 9000",
  number: "a plain number, such as 90.5",
  boolean: "true or false",
  list: "a list",
  object: "an object",
};

/** Follows a dotted field name, such as `metadata.order`. */
export function fieldValue(root: Json, name: string): Json | undefined {
  return name
    .split(".")
    .reduce<Json | undefined>(
      (value, key) => (isJsonObject(value) ? getMember(value, key) : undefined),
      root,
    );
}

function embeddedJson(text: string): Json | undefined {
  const parsed = parseJson(text, "The field");
  return isRefusal(parsed) ? undefined : parsed.value;
}

/** The value as the declared type, or undefined if it is not one. */
export function asFieldType(value: Json, type: FieldType): Json | undefined {
  const isNumber = typeof value === "number" || JSON.isRawJSON(value);
  const text = isNumber ? numberText(value) : typeof value === "string" ? value : null;
  switch (type) {
    case "string":
      return text ?? undefined;
    case "integer":
    case "number": {
      const decimal = text === null ? null : parseDecimal(text);
      return text !== null && decimal && (type === "number" || decimal.exponent >= 0)
        ? exactNumber(text)
        : undefined;
    }
    case "boolean":
      if (typeof value === "boolean") return value;
      return text !== null && /^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : undefined;
    case "list":
      if (Array.isArray(value)) return value;
      return text?.startsWith("[") ? embeddedJson(text) : [value];
    case "object":
      if (isJsonObject(value)) return value;
      return text?.startsWith("{") ? embeddedJson(text) : undefined;
  }
}

/** Gives declared fields their types, in place, so that a form, a query and JSON get one decision. */
export function typeFields(operation: Operation, facts: RequestFacts, doubts: Doubts): Refusal | null {
  for (const [name, type] of Object.entries(operation.fields)) {
    const dot = name.lastIndexOf(".");
    const key = name.slice(dot + 1);
    for (const root of [facts.path, facts.query, facts.body]) {
      const parent = dot === -1 ? root : fieldValue(root, name.slice(0, dot));
      if (!isJsonObject(parent)) continue;
      const value = getMember(parent, key);
      if (value === undefined || value === null) continue;
      if (type === "list") doubts.repeated.delete(value);
      if (doubts.repeated.has(value)) return repeatedName(name);
      const typed = asFieldType(value, type);
      if (typed === undefined) {
        const shown = quoted(typeof value === "string" ? value : JSON.stringify(value));
        return refuse("bad_request", `The field "${name}" must be ${EXPECTED[type]}, and it is ${shown}.`);
      }
      setMember(parent, key, typed);
    }
  }
  return null;
}

export function repeatedName(name: string): Refusal {
  const advice = "Send it once, or declare it as a list under the operation's fields.";
  return refuse(
    "ambiguous_request",
    `The name ${quoted(name)} comes more than once, and the policy reads it. ${advice}`,
  );
}

export function missingFields(
  operation: Operation,
  { path, query, body }: Pick<RequestFacts, "path" | "query" | "body">,
): string[] {
  return operation.required.filter((name) =>
    [path, query, body].every((root) => (fieldValue(root, name) ?? "") === ""),
  );
}
