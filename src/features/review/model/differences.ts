import { canonicalJson } from "../../../kernel/model/json/canonical.ts";
import { isJsonObject } from "../../../kernel/model/json/value.ts";
import { quoted, shorten, visible } from "../../../kernel/model/text.ts";

const MAX_LISTED = 100;
const MAX_VALUE_LENGTH = 200;

/** The values are JSON text, shortened if long, or "absent". */
export interface Difference {
  field: string;
  one: string;
  other: string;
}

/** A path as people write it: `parameters.body.items[0]`. */
export function placeOf(path: readonly PropertyKey[]): string {
  const step = (key: PropertyKey): string => {
    if (typeof key === "number") return `[${key}]`;
    return /^[\w-]{1,100}$/.test(String(key)) ? `.${String(key)}` : `[${quoted(String(key))}]`;
  };
  return path.map(step).join("").replace(/^\./, "");
}

function textOf(value: unknown): string {
  return value === undefined ? "absent" : canonicalJson(value);
}

function memberOf(object: object, key: string): unknown {
  return Object.hasOwn(object, key) ? Reflect.get(object, key) : undefined;
}

/** Where two JSON values differ: the first hundred places, and how many there are in all. */
export function differences(first: unknown, second: unknown): { listed: Difference[]; count: number } {
  const listed: Difference[] = [];
  const path: PropertyKey[] = [];
  const shown = (text: string): string => visible(shorten(text, MAX_VALUE_LENGTH));
  let count = 0;
  const compareAt = (key: PropertyKey, one: unknown, other: unknown): void => {
    path.push(key);
    compare(one, other);
    path.pop();
  };
  const compare = (one: unknown, other: unknown): void => {
    if (one === other) return;
    if (Array.isArray(one) && Array.isArray(other)) {
      for (let index = 0; index < Math.max(one.length, other.length); index++)
        compareAt(index, one[index], other[index]);
    } else if (isJsonObject(one) && isJsonObject(other)) {
      for (const key of new Set([...Object.keys(one), ...Object.keys(other)]))
        compareAt(key, memberOf(one, key), memberOf(other, key));
    } else if (textOf(one) !== textOf(other) && ++count <= MAX_LISTED) {
      listed.push({ field: placeOf(path), one: shown(textOf(one)), other: shown(textOf(other)) });
    }
  };
  compare(first, second);
  return { listed, count };
}
