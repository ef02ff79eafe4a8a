import { type Refusal, refuse } from "../refusal.ts";
import { decodeUtf8 } from "../text.ts";
import { exactNumber } from "./number.ts";
import { JsonFault, type JsonLimits, JsonReader } from "./reader.ts";
import type { Json } from "./value.ts";

export const MAX_JSON_DEPTH = 64;
/** With more, one parsed body could outgrow an isolate. */
export const MAX_JSON_VALUES = 500_000;

export interface ParsedJson {
  value: Json;
}

/**
 * Parses JSON that has exactly one reading: no duplicate keys, no unpaired surrogates, no rounded numbers.
 * `what` names the input in messages, as in "The body".
 */
export function parseJson(text: string, what: string, limits?: Partial<JsonLimits>): ParsedJson | Refusal {
  try {
    return {
      value: new JsonReader(text, { depth: MAX_JSON_DEPTH, values: MAX_JSON_VALUES, ...limits }).read(),
    };
  } catch (error) {
    if (error instanceof JsonFault) return refuse(error.code, `${what} ${error.message}.`);
    throw error;
  }
}

export function parseJsonBytes(bytes: Uint8Array, what: string): ParsedJson | Refusal {
  let text: string;
  try {
    text = decodeUtf8(bytes);
  } catch {
    return refuse("bad_request", `${what} is not valid UTF-8.`);
  }
  return parseJson(text, what);
}

/** For JSON that the gateway wrote itself: keeps exact numbers, and checks nothing else. */
export function parseOwnJson<T>(text: string): T {
  return JSON.parse(text, (_key: string, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source ? exactNumber(context.source) : value,
  );
}
