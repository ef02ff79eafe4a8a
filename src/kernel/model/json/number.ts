import type { ExactNumber } from "./value.ts";

/** The value is `digits` × 10^`exponent`; `digits` has no zero at either end, and is empty for 0. */
export interface Decimal {
  negative: boolean;
  digits: string;
  exponent: number;
}

const JSON_NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** Reads JSON's number grammar, and nothing looser: `0100` and `1,000` each have two readings. */
export function parseDecimal(text: string): Decimal | null {
  const match = JSON_NUMBER.exec(text);
  if (!match) return null;
  const [, sign, whole = "", fraction = "", exponent = "0"] = match;
  const digits = whole + fraction;
  const start = digits.search(/[1-9]/);
  if (start === -1) return { negative: false, digits: "", exponent: 0 };
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return {
    negative: sign === "-",
    digits: digits.slice(start, end),
    exponent: Number(exponent) - fraction.length + digits.length - end,
  };
}

/** A double if printing it gives the same decimal value, else the source text. */
export function exactNumber(text: string): number | ExactNumber {
  const double = Number(text);
  const printed = String(double);
  if (printed === text) return double;
  const [source, held] = [parseDecimal(text), parseDecimal(printed)];
  const same = source && held && source.digits === held.digits && source.exponent === held.exponent;
  return same ? double : JSON.rawJSON(text);
}

export function numberText(value: number | ExactNumber): string {
  return typeof value === "number" ? String(value) : value.rawJSON;
}

/** The number as a 64-bit integer, if it is one. */
export function asInteger(text: string): bigint | null {
  const decimal = parseDecimal(text);
  if (!decimal || decimal.exponent < 0 || decimal.digits.length + decimal.exponent > 19) return null;
  const value = BigInt(decimal.digits) * 10n ** BigInt(decimal.exponent) * (decimal.negative ? -1n : 1n);
  return BigInt.asIntN(64, value) === value ? value : null;
}
