import { type Json, type JsonObject, keepMembers } from "../../../kernel/model/json/value.ts";
import { shorten, visible } from "../../../kernel/model/text.ts";
import { FORM, listOf, type OpenApiDocument, textOf } from "./document.ts";
import { matchName, type OpenApiEndpoint, requestBodyOf } from "./operation.ts";

/** A model reads all of it with every request, and a schema may contain itself. */
const MAX_DEPTH = 2;
const MAX_DESCRIPTION = 1000;
const MAX_HINT = 300;

const TYPES = ["string", "integer", "number", "boolean", "array", "object"];

function prose(limit: number, ...parts: (Json | undefined)[]): JsonObject {
  const texts = new Set(parts.map((part) => textOf(part).replace(/\s+/g, " ")).filter(Boolean));
  const sentences = [...texts].map((text, index) =>
    index < texts.size - 1 ? text.replace(/\w$/, "$&.") : text,
  );
  return texts.size > 0 ? { description: shorten(visible(sentences.join(" ")), limit) } : {};
}

const choicesOf = (document: OpenApiDocument, { oneOf, anyOf }: JsonObject): JsonObject[] =>
  [...listOf(oneOf), ...listOf(anyOf)].map((one) => document.object(one));

/** What a caller may send of an object, with the members of its alternatives, and which of that it must. */
function writableMembers(
  document: OpenApiDocument,
  schema: Json | undefined,
): { properties: JsonObject; required: string[] } {
  const { properties: own, required } = document.members(schema);
  const others = choicesOf(document, document.object(schema)).flatMap((one) =>
    Object.entries(document.members(one).properties),
  );
  const all = { ...own, ...Object.fromEntries(others), ...own };
  const properties = keepMembers(all, (name) => document.object(all[name]).readOnly !== true);
  return { properties, required: required.map(textOf).filter((name) => Object.hasOwn(properties, name)) };
}

/** A schema in the few keywords that every model API takes, and without references. */
function plainSchema(document: OpenApiDocument, value: Json | undefined, depth = 0): JsonObject {
  const given = document.object(value);
  // Of alternatives the first is shown, so that the argument has one type.
  const [first] = choicesOf(document, given).filter(({ type }) => type !== "null");
  const schema: JsonObject = Object.assign(
    {},
    ...listOf(given.allOf).map((part) => document.object(part)),
    first,
    given,
  );
  const { properties, required } = writableMembers(document, value);
  const members = Object.entries(properties);
  const type =
    [schema.type]
      .flat()
      .map(textOf)
      .find((one) => TYPES.includes(one)) ?? (members.length > 0 ? "object" : null);
  const choices = listOf(schema.enum).filter((one) => typeof one !== "object");
  const inner = (part: Json | undefined): JsonObject =>
    depth < MAX_DEPTH ? plainSchema(document, part, depth + 1) : {};
  const hasMembers = type === "object" && members.length > 0 && depth < MAX_DEPTH;
  return {
    ...(type && { type }),
    ...prose(MAX_HINT, schema.description),
    ...(choices.length > 0 && { enum: choices }),
    ...(type === "array" && { items: inner(schema.items) }),
    ...(hasMembers && { properties: Object.fromEntries(members.map(([name, part]) => [name, inner(part)])) }),
    ...(hasMembers && required.length > 0 && { required }),
  };
}

const SEPARATORS = new Map([
  ["form", "commas"],
  ["spaceDelimited", "spaces"],
  ["pipeDelimited", "|"],
]);

function parameterSchema(document: OpenApiDocument, parameter: JsonObject): JsonObject {
  const schema = plainSchema(document, parameter.schema);
  const style = textOf(parameter.style) || "form";
  const repeats = parameter.in === "query" && (parameter.explode ?? style === "form") === true;
  if (schema.type !== "array" || repeats) return { ...schema, ...prose(MAX_HINT, parameter.description) };
  const advice = `Separate several with ${SEPARATORS.get(style) ?? "commas"}.`;
  return { type: "string", ...prose(MAX_HINT, advice, parameter.description) };
}

/** The keys that make a drafted operation a tool, or why it cannot be one. `bound` has the headers that only a client can send. */
export function draftTool(
  document: OpenApiDocument,
  endpoint: OpenApiEndpoint,
  bound: string[],
): JsonObject | string {
  const { method, operation, parameters } = endpoint;
  const header = parameters.find(
    (one) => one.in === "header" && one.required === true && bound.includes(textOf(one.name).toLowerCase()),
  );
  if (header) return `it needs the header ${textOf(header.name).toLowerCase()}`;
  const { type, types, schema } = requestBodyOf(document, endpoint);
  const isSendable = type === FORM || types.some((one) => /^(application\/json\b|\*\/\*)/.test(one));
  if (
    types.length > 0 &&
    (!isSendable || (plainSchema(document, schema, MAX_DEPTH).type ?? "object") !== "object")
  )
    return "its body is not a JSON object or a form";

  const body = writableMembers(document, schema);
  const inPath = parameters.filter((one) => one.in === "path");
  const inQuery = parameters.filter((one) => one.in === "query");
  const [pathNames, queryNames] = [
    inPath.map(({ name }) => matchName(textOf(name))),
    inQuery.map(({ name }) => textOf(name)),
  ];
  const hasBody = ["POST", "PUT", "PATCH"].includes(method);
  const placed = {
    query: queryNames.filter((name) => hasBody || pathNames.includes(name)),
    body: Object.keys(body.properties).filter(
      (name) => !hasBody || pathNames.includes(name) || queryNames.includes(name),
    ),
  };
  const described = Object.fromEntries([
    ...Object.entries(body.properties).map(([name, one]) => [name, plainSchema(document, one)]),
    ...inQuery.map((one, index) => [queryNames[index], parameterSchema(document, one)]),
    ...inPath.map((one, index) => [pathNames[index], parameterSchema(document, one)]),
  ]);
  // `required` holds at /proxy too, where a null or a missing body must not be refused if the service takes it.
  const isNullable = ({ nullable, type }: JsonObject): boolean =>
    nullable === true || listOf(type).includes("null");
  const needsBody = document.object(operation.requestBody).required === true;
  const required = [
    ...inQuery.filter((one) => one.required === true).map(({ name }) => textOf(name)),
    ...body.required.filter((name) => needsBody && !isNullable(document.object(body.properties[name]))),
  ].filter((name) => /^[\w-]{1,200}$/.test(name));
  const tool = {
    ...Object.fromEntries(Object.entries(placed).filter(([, names]) => names.length > 0)),
    ...(Object.keys(described).length > 0 && {
      arguments: keepMembers(described, (name) => /^.{1,200}$/.test(name)),
    }),
  };
  return {
    ...prose(MAX_DESCRIPTION, operation.summary, operation.description),
    ...(required.length > 0 && { required: [...new Set(required)] }),
    tool: Object.keys(tool).length > 0 ? tool : true,
  };
}
