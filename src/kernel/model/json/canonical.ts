/** Text that is canonical already, so that a large part is serialised once however often it is hashed. */
export class CanonicalText {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** Printable ASCII without `"` and `\`, which is nearly every key, id and hash. */
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

const APPENDED_MEMBERS = 1000;

function canonicalString(text: string): string {
  if (NEEDS_NO_ESCAPE.test(text)) return `"${text}"`;
  if (!text.isWellFormed()) throw new TypeError("A string has an unpaired surrogate.");
  return JSON.stringify(text);
}

/** RFC 8785, except that an exact number keeps its source text. Throws on what JSON cannot hold. */
export function canonicalJson(value: unknown): string {
  switch (typeof value) {
    case "string":
      return canonicalString(value);
    case "number":
      if (!Number.isFinite(value)) throw new TypeError("A number is not finite.");
      return String(value);
    case "boolean":
      return String(value);
    case "object":
      return value === null ? "null" : canonicalObject(value);
    default:
      throw new TypeError(`A value of type ${typeof value} has no JSON form.`);
  }
}

function canonicalObject(value: object): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (JSON.isRawJSON(value)) return value.rawJSON;
  if (value instanceof CanonicalText) return value.text;
  return `{${canonicalMembers(value, Object.keys(value).sort())}}`;
}

/** Appending is fastest and copies no long value, but holds several pieces a member until the text is read. */
function canonicalMembers(object: object, keys: string[]): string {
  if (keys.length > APPENDED_MEMBERS) {
    const halves = [keys.slice(0, keys.length / 2), keys.slice(keys.length / 2)];
    return halves
      .map((half) => canonicalMembers(object, half))
      .filter(Boolean)
      .join(",");
  }
  let members = "";
  for (const key of keys) {
    const member: unknown = Reflect.get(object, key);
    if (member !== undefined) members += `${members && ","}${canonicalString(key)}:${canonicalJson(member)}`;
  }
  return members;
}

function isSortedValue(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object") return typeof value === "boolean" || Number.isFinite(value);
  if (value === null) return true;
  if (Array.isArray(value)) return value.every(isSortedValue);
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  let previous = "";
  for (const key in value) {
    const member: unknown = Reflect.get(value, key);
    if (key <= previous || !key.isWellFormed() || (member !== undefined && !isSortedValue(member)))
      return false;
    previous = key;
  }
  return true;
}

/** The same text, several times faster for a value whose members are in order already. The gate's own records are. */
export function canonicalRecord(value: unknown): string {
  return isSortedValue(value) ? JSON.stringify(value) : canonicalJson(value);
}
