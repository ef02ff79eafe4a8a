import type { JsonObject } from "../../json/value.ts";

/** An upstream as a policy would write it. The policy's own keys are laid over it, and the schema reads the result. */
export type Preset = {
  url: string;
  hosts?: Record<string, { url: string; credential: boolean }>;
  operations?: Record<string, JsonObject>;
  graphql?: { path: string; types: Record<string, string[]>; operations: Record<string, JsonObject> };
  /** Laid over its operations when the upstream says `look_ups: true`. */
  look_ups?: Record<string, JsonObject>;
} & JsonObject;

export function operationsOf({ operations, graphql }: Preset): Record<string, JsonObject> {
  return { ...operations, ...graphql?.operations };
}

/** The policy's words for an operation of this type, with a summary made of its title and target. */
export function described(type: string, title: string, target?: string): JsonObject {
  if (target === undefined) return { type, summary: JSON.stringify(title) };
  return { type, target, summary: `${JSON.stringify(title)} + (target == null ? "" : ": " + target)` };
}

type Declare = (match: string, title: string, target?: string, more?: JsonObject) => JsonObject;

export function ofType(type: string, common: JsonObject = {}): Declare {
  return (match, title, target, more) => ({ match, ...described(type, title, target), ...common, ...more });
}

/** Reads are seldom put before a person, so they go without a summary. */
export function read(match: string, target?: string, more?: JsonObject): JsonObject {
  return { match, type: "read", ...(target && { target }), ...more };
}

export const write = ofType("write");
export const remove = ofType("delete");
export const message = ofType("send_message");
export const permit = ofType("change_permissions");

/** The calls of a preset's operation that `only` picks out, as an operation of their own. What restricted the old one restricts it too. */
export function splitOff(name: string, from: JsonObject, only: string, changes: JsonObject): JsonObject {
  return { ...from, only, formerly: { name, type: from.type ?? "write" }, ...changes };
}

/** A read that returns a secret. It is no `read`, so a rule that allows reads does not allow it. */
export const READ_SECRET = { type: "read_secret" };

export const WAS_A_WRITE = { formerly: { type: "write" } };
