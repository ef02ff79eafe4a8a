import type { Json } from "../kernel/model/json/value.ts";
import type { FieldType } from "../kernel/model/policy/schema/operation.ts";

const FIELD_TYPES = new Map<unknown, FieldType>([
  ["string", "string"],
  ["integer", "integer"],
  ["number", "number"],
  ["boolean", "boolean"],
  ["array", "list"],
  ["object", "object"],
]);

/** The policy's type for a JSON Schema's `type`, if that names exactly one besides null. */
export function fieldTypeOf(type: Json | undefined): FieldType | undefined {
  const types = [type].flat().filter((one) => one !== "null");
  return types.length === 1 ? FIELD_TYPES.get(types[0]) : undefined;
}
