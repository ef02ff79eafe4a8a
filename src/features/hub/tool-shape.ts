// A client rejects a whole listing for one tool that it cannot read. Here that would hide the other servers' tools.
import * as z from "zod";
import { getMember, isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import type { Tool } from "../../kernel/protocols/mcp/tools.ts";

const hint = z.boolean().optional();
const objectSchema = z.object({
  type: z.literal("object"),
  properties: z.record(z.string(), z.union([z.looseObject({}), z.boolean()])).optional(),
  required: z.array(z.string()).optional(),
});

const toolShape = z.object({
  title: z.string().optional(),
  description: z.string().optional(),
  inputSchema: objectSchema,
  annotations: z
    .object({
      title: z.string().optional(),
      readOnlyHint: hint,
      destructiveHint: hint,
      idempotentHint: hint,
      openWorldHint: hint,
    })
    .optional(),
  icons: z
    .array(
      z.object({
        src: z.string(),
        mimeType: z.string().optional(),
        sizes: z.array(z.string()).optional(),
        theme: z.enum(["light", "dark"]).optional(),
      }),
    )
    .optional(),
  _meta: z.looseObject({}).optional(),
});

/** The same schema, with no property that is `true` or `false`. Clients with sessions reject those. */
function withObjectProperties(schema: Json | undefined): Json {
  if (!isJsonObject(schema) || !isJsonObject(schema.properties)) return schema ?? null;
  const spelled = (one: Json): Json => (typeof one === "boolean" ? (one ? {} : { not: {} }) : one);
  const properties = Object.entries(schema.properties).map(([name, one]) => [name, spelled(one)]);
  return { ...schema, properties: Object.fromEntries(properties) };
}

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const MAX_DEPTH = 64;

function isPattern(text: Json): boolean {
  try {
    return typeof text === "string" && RegExp(text, "u") instanceof RegExp;
  } catch {
    return false;
  }
}

function leadsSomewhere(root: Json, reference: Json): boolean {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return false;
  const step = (parent: Json | undefined, key: string): Json | undefined =>
    Array.isArray(parent) ? parent[Number(key)] : isJsonObject(parent) ? getMember(parent, key) : undefined;
  return isJsonObject(reference.split("/").slice(1).reduce(step, root));
}

/** False for what commonly keeps a validator from compiling a schema: another dialect's keywords, or a broken reference. */
function compiles(schema: Json, root = schema, depth = 0): boolean {
  if (!isJsonObject(schema)) return typeof schema === "boolean";
  const all = (parts: Json[]): boolean =>
    depth < MAX_DEPTH && parts.every((part) => compiles(part, root, depth + 1));
  return Object.entries(schema).every(([keyword, value]) => {
    if (/^(properties|patternProperties|\$defs|definitions)$/.test(keyword))
      return (
        isJsonObject(value) &&
        all(Object.values(value)) &&
        (keyword !== "patternProperties" || Object.keys(value).every(isPattern))
      );
    if (
      /^(allOf|anyOf|oneOf|not|if|then|else|items|prefixItems|contains|additionalProperties|propertyNames)$/.test(
        keyword,
      )
    )
      return all([value].flat());
    if (/^(m(in|ax)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|multipleOf)$/.test(keyword))
      return typeof value === "number" || JSON.isRawJSON(value);
    if (keyword === "type") return [value].flat().every((one) => TYPES.includes(String(one)));
    if (keyword === "required") return Array.isArray(value);
    if (keyword === "enum") return Array.isArray(value) && value.length > 0;
    if (keyword === "pattern") return isPattern(value);
    if (keyword === "$ref") return leadsSomewhere(root, value);
    if (keyword === "nullable") return "type" in schema;
    // Two servers' schemas with one id would be taken for each other.
    return keyword !== "$id" && keyword !== "id";
  });
}

/** The tool as a client can take it, or null. It loses an `outputSchema` that clients with sessions would fail on as they list. */
export function acceptableTool(tool: Tool, stateless: boolean): Tool | null {
  const { execution, outputSchema = null, ...rest } = tool;
  const needsTask = isJsonObject(execution) && execution.taskSupport === "required";
  if (needsTask || !toolShape.safeParse(tool).success) return null;
  const keepsOutput = stateless
    ? isJsonObject(outputSchema)
    : objectSchema.safeParse(outputSchema).success && compiles(outputSchema);
  return {
    ...rest,
    inputSchema: withObjectProperties(tool.inputSchema),
    ...(keepsOutput && { outputSchema: withObjectProperties(outputSchema) }),
  };
}
