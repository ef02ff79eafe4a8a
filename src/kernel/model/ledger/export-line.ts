import type * as z from "zod";
import { hashJson } from "../hash.ts";
import { MAX_JSON_DEPTH, parseJson } from "../json/parse.ts";
import { isJsonObject, type JsonObject } from "../json/value.ts";
import { isRefusal } from "../refusal.ts";

/** A body may be as deep and as large as any JSON, and an action's line holds more around it. */
const LINE_LIMITS = { depth: MAX_JSON_DEPTH + 8, values: Number.POSITIVE_INFINITY };

/** Why some evidence does not hold, in a sentence. */
export class Flaw extends Error {
  readonly at: { ledger: string; index: number } | null;

  constructor(problem: string, at: Flaw["at"] = null) {
    super(problem);
    this.at = at;
  }
}

/** Text that comes back unchanged has no repeated key and no rounded number, so it needs no strict parser. */
function parsePlain(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return JSON.stringify(value) === text && !text.includes("\\ud") ? value : undefined;
  } catch {
    return undefined;
  }
}

function parseStrictly(text: string): unknown {
  const json = parseJson(text, "The line", LINE_LIMITS);
  if (isRefusal(json)) throw new Flaw(json.detail);
  return json.value;
}

/** Long lines are rare, and go to the parser that limits depth. */
export function parseLine(text: string): JsonObject {
  const value = (text.length < 4096 ? parsePlain(text) : undefined) ?? parseStrictly(text);
  if (!isJsonObject(value)) throw new Flaw("The line is not a JSON object.");
  return value;
}

export function shaped<Value>(schema: z.ZodType<Value>, members: JsonObject, at: Flaw["at"] = null): Value {
  const parsed = schema.safeParse(members);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Flaw(`${issue?.path.join(".") || "The line"} is malformed: ${issue?.message}.`, at);
}

/** The hash of every member as it stands in the file, but for the hash and signature themselves. */
export function hashOfSigned(value: unknown, hashName: string): string | null {
  return isJsonObject(value) ? hashJson({ ...value, [hashName]: undefined, signature: undefined }) : null;
}
