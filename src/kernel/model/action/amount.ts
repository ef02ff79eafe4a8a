import { asInteger, exactNumber, parseDecimal } from "../json/number.ts";

/** A decimal that is never negative, as text. Null is an absent amount, which is larger than any number. */
export type Amount = string | null;

const PLACES = 18;
const MAX_WHOLE_DIGITS = 30;

/** The amount in units of 10^-18, so that sums are exact. Null if the text is no such amount. */
export function parseUnits(text: string): bigint | null {
  const decimal = parseDecimal(text);
  if (!decimal || decimal.negative) return null;
  if (decimal.exponent < -PLACES || decimal.digits.length + decimal.exponent > MAX_WHOLE_DIGITS) return null;
  return BigInt(decimal.digits) * 10n ** BigInt(decimal.exponent + PLACES);
}

export function toUnits(amount: string): bigint {
  const units = parseUnits(amount);
  if (units === null) throw new RangeError("Not an amount.");
  return units;
}

export function formatUnits(units: bigint): string {
  const digits = units.toString().padStart(PLACES + 1, "0");
  const fraction = digits.slice(-PLACES).replace(/0+$/, "");
  return digits.slice(0, -PLACES) + (fraction && `.${fraction}`);
}

export function multiplyAmount(amount: Amount, count: number): Amount {
  return amount === null || count === 1 ? amount : formatUnits(toUnits(amount) * BigInt(count));
}

export function exceeds(amount: Amount, limit: string): boolean {
  return amount === null || toUnits(amount) > toUnits(limit);
}

/** The amount as a rule sees it, or null if that would round it. */
export function comparableAmount(amount: Amount): bigint | number | null {
  if (amount === null) return Number.POSITIVE_INFINITY;
  const number = asInteger(amount) ?? exactNumber(amount);
  return typeof number === "object" ? null : number;
}
