// Written here because jsonc-parser builds white space and escaped strings a character at a time,
// at 20 bytes each: a few kilobytes of gzipped spaces would exhaust an isolate.
import type { RefusalCode } from "../refusal.ts";
import { quoted } from "../text.ts";
import { exactNumber } from "./number.ts";
import { type Json, type JsonObject, setMember } from "./value.ts";

const SPACE = /[ \t\n\r]*/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WORD = /true|false|null/y;
/** A string with no escape and no control character. */
const PLAIN_STRING = /"[ !#-[\]-\uffff]*"/y;

/** `message` continues a sentence about the input, as in "has the key … twice". */
export class JsonFault extends Error {
  readonly code: RefusalCode;

  constructor(code: RefusalCode, message: string) {
    super(message);
    this.code = code;
  }
}

export interface JsonLimits {
  depth: number;
  values: number;
}

/** Where the string that opens at `start` closes, or a place past the end of the text. */
export function closingQuote(text: string, start: number): number {
  let end = start + 1;
  while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
  return end;
}

export class JsonReader {
  readonly #text: string;
  readonly #limits: JsonLimits;
  #at = 0;
  #values = 0;

  constructor(text: string, limits: JsonLimits) {
    this.#text = text;
    this.#limits = limits;
  }

  /** Throws a `JsonFault` at the first thing wrong. */
  read(): Json {
    const value = this.#value(0);
    if (this.#next() !== "") throw this.#malformed("end of file expected");
    return value;
  }

  #value(depth: number): Json {
    if (++this.#values > this.#limits.values) {
      throw new JsonFault("too_large", `has more than ${this.#limits.values} values`);
    }
    const first = this.#next();
    if (first === '"') return this.#string();
    if (first === "{" || first === "[") {
      if (depth === this.#limits.depth) {
        throw new JsonFault("bad_request", `is nested more than ${depth} levels deep`);
      }
      this.#at++;
      return first === "{" ? this.#object(depth + 1) : this.#array(depth + 1);
    }
    const number = this.#match(NUMBER);
    if (number) return exactNumber(number);
    const word = this.#match(WORD);
    if (!word) throw this.#malformed("value expected");
    return word === "null" ? null : word === "true";
  }

  #object(depth: number): JsonObject {
    const object: JsonObject = {};
    if (this.#takes("}")) return object;
    do {
      if (this.#next() !== '"') throw this.#malformed("property name expected");
      const key = this.#string();
      if (Object.hasOwn(object, key))
        throw new JsonFault("ambiguous_request", `has the key ${quoted(key)} twice`);
      if (!this.#takes(":")) throw this.#malformed("colon expected");
      setMember(object, key, this.#value(depth));
    } while (this.#takes(","));
    if (!this.#takes("}")) throw this.#malformed("comma or close brace expected");
    return object;
  }

  #array(depth: number): Json[] {
    const array: Json[] = [];
    if (this.#takes("]")) return array;
    do array.push(this.#value(depth));
    while (this.#takes(","));
    if (!this.#takes("]")) throw this.#malformed("comma or close bracket expected");
    // A copy has no spare capacity, which for many short arrays is most of their size.
    return array.slice();
  }

  #string(): string {
    const string = this.#match(PLAIN_STRING)?.slice(1, -1) ?? this.#escapedString();
    if (string.isWellFormed()) return string;
    throw new JsonFault("ambiguous_request", "has a string with an unpaired surrogate");
  }

  #escapedString(): string {
    const text = this.#text;
    const end = closingQuote(text, this.#at);
    if (end >= text.length) throw this.#malformed("the closing quote is missing from the string");
    try {
      const string: string = JSON.parse(text.slice(this.#at, end + 1));
      this.#at = end + 1;
      return string;
    } catch {
      throw this.#malformed("invalid escape or control character in the string");
    }
  }

  /** The next character that is not white space, or "" at the end. */
  #next(): string {
    if (this.#text.charAt(this.#at) <= " ") this.#match(SPACE);
    return this.#text.charAt(this.#at);
  }

  #takes(mark: string): boolean {
    const found = this.#next() === mark;
    if (found) this.#at++;
    return found;
  }

  #match(pattern: RegExp): string | null {
    const start = this.#at;
    pattern.lastIndex = start;
    if (!pattern.test(this.#text)) return null;
    this.#at = pattern.lastIndex;
    return this.#text.slice(start, this.#at);
  }

  #malformed(cause: string): JsonFault {
    let [line, lineStart] = [1, 0];
    for (let index = 0; index < this.#at; index++) {
      if (this.#text[index] !== "\n") continue;
      line++;
      lineStart = index + 1;
    }
    return new JsonFault(
      "bad_request",
      `is not JSON: ${cause} at line ${line}, column ${this.#at - lineStart + 1}`,
    );
  }
}
