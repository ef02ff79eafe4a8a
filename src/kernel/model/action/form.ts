import { MAX_JSON_DEPTH } from "../json/parse.ts";
import { getMember, isJsonObject, type Json, type JsonObject, setMember } from "../json/value.ts";
import { type Refusal, refuse } from "../refusal.ts";

export const MAX_FORM_FIELDS = 10_000;

/** What a parser saw that the parsed value no longer shows. */
export interface Doubts {
  /** The lists that exist only because a name came more than once. */
  repeated: Set<Json>;
  /** Names that follow a raw `;`, which some servers take for `&`. */
  afterSemicolon: string[];
}

export function noDoubts(): Doubts {
  return { repeated: new Set(), afterSemicolon: [] };
}

/** `a[b][]` is `["a", "b", ""]`. A name with stray brackets is one key. */
function keysOf(name: string): string[] {
  const open = name.indexOf("[");
  if (open <= 0 || !name.endsWith("]")) return [name];
  const keys = [name.slice(0, open), ...name.slice(open + 1, -1).split("][")];
  return keys.some((key) => /[[\]]/.test(key)) ? [name] : keys;
}

function nest(keys: string[], value: Json): Json {
  return keys.reduceRight<Json>((inner, key) => (key === "" ? [inner] : { [key]: inner }), value);
}

function insert(object: JsonObject, [key = "", ...below]: string[], value: Json, doubts: Doubts): void {
  const present = getMember(object, key);
  if (present === undefined) setMember(object, key, nest(below, value));
  else if (Array.isArray(present) && below[0] === "") present.push(nest(below.slice(1), value));
  else if (isJsonObject(present) && below[0]) insert(present, below, value, doubts);
  else if (Array.isArray(present) && doubts.repeated.has(present)) present.push(nest(below, value));
  else {
    const both = [present, nest(below, value)];
    doubts.repeated.add(both);
    setMember(object, key, both);
  }
}

/** Turns `{"0": a, "1": b}` into a list, as `expand[0]=a&expand[1]=b` means. */
function withLists(value: Json): Json {
  if (!isJsonObject(value)) return value;
  const members = Object.entries(value).map(([key, member]): [string, Json] => [key, withLists(member)]);
  const isList = members.length > 0 && members.every(([key], index) => key === String(index));
  return isList ? members.map(([, member]) => member) : Object.fromEntries(members);
}

/** Builds an object from named values in bracket notation. Nothing is lost: a repeated name becomes a list. */
export function collectFields(
  fields: Iterable<[string, Json]>,
  what: string,
  doubts: Doubts,
): { value: JsonObject } | Refusal {
  const object: JsonObject = {};
  for (const [name, value] of fields) {
    const keys = keysOf(name);
    if (keys.length > MAX_JSON_DEPTH)
      return refuse("bad_request", `${what} is nested more than ${MAX_JSON_DEPTH} levels deep.`);
    insert(object, keys, value, doubts);
  }
  for (const [key, member] of Object.entries(object)) setMember(object, key, withLists(member));
  return { value: object };
}

/** Reads a query string or an `application/x-www-form-urlencoded` body. */
export function parseForm(text: string, what: string, doubts: Doubts): { value: JsonObject } | Refusal {
  if (text === "") return { value: {} };
  const pieces = text.split(/[&;]/, MAX_FORM_FIELDS + 1);
  if (pieces.length > MAX_FORM_FIELDS)
    return refuse("too_large", `${what} has more than ${MAX_FORM_FIELDS} fields.`);
  for (const [, field = ""] of text.matchAll(/;([^&;=]+=)/g)) {
    for (const name of new URLSearchParams(field).keys()) doubts.afterSemicolon.push(keysOf(name)[0] ?? "");
  }
  // The constructor would drop a leading "?", which a server takes as part of the first name.
  return collectFields(new URLSearchParams(`&${text}`), what, doubts);
}
