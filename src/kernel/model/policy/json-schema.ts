import * as z from "zod";
import type { PolicyKeys } from "./keys.ts";
import { policySchemaWith } from "./schema/policy.ts";

/** A schema for editors. It describes the file as it is written, before defaults and durations are read. */
export function editorSchema(schema: z.ZodType, title: string): object {
  const generated = z.toJSONSchema(schema, {
    io: "input",
    target: "draft-7",
    unrepresentable: "any",
    override({ jsonSchema, path }) {
      if (!path.includes("upstreams")) return;
      // A preset or an adapter supplies keys that an upstream would otherwise need.
      delete jsonSchema.required;
      if (jsonSchema.oneOf) jsonSchema.anyOf = jsonSchema.oneOf;
      delete jsonSchema.oneOf;
    },
  });
  return { ...generated, title };
}

export function policyJsonSchema(features: PolicyKeys[]): object {
  return editorSchema(policySchemaWith(features), "Countersign policy");
}
