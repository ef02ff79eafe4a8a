import { numberText } from "../../kernel/model/json/number.ts";
import { getMember, isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import { encodeHeader } from "../../kernel/model/mcp.ts";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** The arguments that a stateless server wants repeated in a header, each with the keys that lead to it. */
export function mirroredArguments(
  schema: Json | undefined,
  keys: string[] = [],
): { header: string; keys: string[] }[] {
  if (!isJsonObject(schema) || keys.length > 16) return [];
  const name = schema["x-mcp-header"];
  if (typeof name === "string" && HEADER_NAME.test(name))
    return [{ header: `mcp-param-${name.toLowerCase()}`, keys }];
  const properties = Object.entries(isJsonObject(schema.properties) ? schema.properties : {});
  return properties.flatMap(([key, one]) => mirroredArguments(one, [...keys, key]));
}

/** The headers that a client of an earlier revision does not know to send. */
export function mirrorHeaders(schema: Json | undefined, given: Json | undefined): Record<string, string> {
  const mirrors = mirroredArguments(schema).flatMap(({ header, keys }) => {
    const value = keys.reduce(
      (parent, key) => (isJsonObject(parent) ? getMember(parent, key) : undefined),
      given,
    );
    if (typeof value === "number" || JSON.isRawJSON(value)) return [[header, numberText(value)]];
    return typeof value === "string" || typeof value === "boolean"
      ? [[header, encodeHeader(String(value))]]
      : [];
  });
  return Object.fromEntries(mirrors);
}
