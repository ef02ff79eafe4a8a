/** A member of parsed JSON, if it has one. The client does without zod, which is larger than its whole package. */
export function memberOf(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}
