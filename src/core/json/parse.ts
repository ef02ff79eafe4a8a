import { printParseErrorCode, visit } from "jsonc-parser";
import { type Refusal, type RefusalCode, refuse } from "../refusal.ts";
import { decodeUtf8, quoted } from "../text.ts";
import { exactNumber } from "./number.ts";
import { type Json, type JsonObject, setMember } from "./value.ts";

export const MAX_JSON_DEPTH = 64;
export const MAX_JSON_VALUES = 1_000_000;

export interface ParsedJson {
  value: Json;
}

/**
 * Parses JSON that has exactly one reading: no duplicate keys, no unpaired surrogates, no rounded numbers.
 * `what` names the input in messages, as in "The body".
 */
export function parseJson(text: string, what: string, maxDepth = MAX_JSON_DEPTH): ParsedJson | Refusal {
  const result: ParsedJson = { value: null };
  const open: (Json[] | JsonObject)[] = [];
  let key = "";
  let values = 0;
  let refusal: Refusal | undefined;

  // The visitor cannot be told to stop, so the first fault unwinds it.
  const stop = (code: RefusalCode, problem: string): never => {
    refusal = refuse(code, `${what} ${problem}.`);
    throw refusal;
  };
  const checked = (string: string): string =>
    string.isWellFormed() ? string : stop("ambiguous_request", "has a string with an unpaired surrogate");
  const add = (value: Json): void => {
    if (++values > MAX_JSON_VALUES) stop("too_large", `has more than ${MAX_JSON_VALUES} values`);
    const parent = open.at(-1);
    if (parent === undefined) result.value = value;
    else if (Array.isArray(parent)) parent.push(value);
    else setMember(parent, key, value);
  };
  const begin = (container: Json[] | JsonObject): void => {
    if (open.length === maxDepth) stop("bad_request", `is nested more than ${maxDepth} levels deep`);
    add(container);
    open.push(container);
  };

  try {
    visit(
      text,
      {
        onObjectBegin: () => begin({}),
        onArrayBegin: () => begin([]),
        onObjectEnd: () => void open.pop(),
        onArrayEnd: () => void open.pop(),
        onObjectProperty: (name) => {
          key = checked(name);
          if (Object.hasOwn(open.at(-1) ?? {}, key))
            stop("ambiguous_request", `has the key ${quoted(key)} twice`);
        },
        onLiteralValue: (value: Json, offset, length) => {
          if (typeof value === "number") add(exactNumber(text.slice(offset, offset + length)));
          else add(typeof value === "string" ? checked(value) : value);
        },
        onError: (code, _offset, _length, line, column) => {
          const cause = printParseErrorCode(code).replace(/\B[A-Z](?=[a-z])/g, " $&");
          stop(
            "bad_request",
            `is not JSON: ${cause.toLowerCase()} at line ${line + 1}, column ${column + 1}`,
          );
        },
      },
      { disallowComments: true },
    );
  } catch (error) {
    if (refusal) return refusal;
    throw error;
  }
  return result;
}

export function parseJsonBytes(bytes: Uint8Array, what: string, maxDepth?: number): ParsedJson | Refusal {
  let text: string;
  try {
    text = decodeUtf8(bytes);
  } catch {
    return refuse("bad_request", `${what} is not valid UTF-8.`);
  }
  return parseJson(text, what, maxDepth);
}

/** For JSON that the gateway wrote itself: keeps exact numbers, and checks nothing else. */
export function parseOwnJson<T>(text: string): T {
  return JSON.parse(text, (_key: string, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source ? exactNumber(context.source) : value,
  );
}
