import { type CelInput, type CelValue, isCelList, isCelMap } from "@bufbuild/cel";
import { asInteger, exactNumber } from "../../json/number.ts";
import { getMember, type Json, type JsonObject } from "../../json/value.ts";

/**
 * A JSON object as a CEL map. A map has no magic keys, unlike a plain object, and members are
 * converted when first read, so that a rule on one field does not pay for a 10 MiB body.
 */
class LazyMap extends Map<string, CelInput> {
  readonly #source: JsonObject;
  #keys: string[] | undefined;

  constructor(source: JsonObject) {
    super();
    this.#source = source;
  }

  override get(key: string): CelInput | undefined {
    if (super.has(key)) return super.get(key);
    const member = getMember(this.#source, key);
    if (member === undefined) return undefined;
    const value = toCel(member);
    super.set(key, value);
    return value;
  }

  get #names(): string[] {
    this.#keys ??= Object.keys(this.#source);
    return this.#keys;
  }

  override get size(): number {
    return this.#names.length;
  }

  override keys(): MapIterator<string> {
    return this.#names.values();
  }

  override entries(): MapIterator<[string, CelInput]> {
    return this.#names.map((key): [string, CelInput] => [key, this.get(key) ?? null]).values();
  }
}

/** Whole numbers become ints however they were written, so `9000`, `9000.0` and `9e3` are one value. */
export function toCel(value: Json): CelInput {
  if (typeof value === "number")
    return Number.isSafeInteger(value) ? BigInt(value) : (asInteger(String(value)) ?? value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(toCel);
  if (!JSON.isRawJSON(value)) return new LazyMap(value);
  const integer = asInteger(value.rawJSON);
  if (integer === null) throw new RangeError("a number has more digits than a rule can compare exactly");
  return integer;
}

/** Undefined for a value that JSON has no form for, such as bytes or a timestamp. */
export function fromCel(value: CelValue): Json | undefined {
  if (typeof value === "bigint") return exactNumber(String(value));
  if (value === null || typeof value !== "object")
    return typeof value === "number" && !Number.isFinite(value) ? undefined : value;
  if (!isCelList(value) && !isCelMap(value)) return undefined;
  const entries = isCelList(value)
    ? [...value].map((item, index) => [index, fromCel(item)] as const)
    : [...value].map(([key, item]) => [String(key), fromCel(item)] as const);
  const known = entries.flatMap(([key, item]) => (item === undefined ? [] : [[key, item] as const]));
  if (known.length < entries.length) return undefined;
  return isCelList(value) ? known.map(([, item]) => item) : Object.fromEntries(known);
}
