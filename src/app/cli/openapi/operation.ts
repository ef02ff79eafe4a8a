import type { Json, JsonObject } from "../../../kernel/model/json/value.ts";
import { shorten, visible } from "../../../kernel/model/text.ts";
import { fieldTypeOf } from "../../json-schema.ts";
import { FORM, isMethodKey, listOf, type OpenApiDocument, textOf } from "./document.ts";

export interface OpenApiEndpoint {
  method: string;
  path: string;
  operation: JsonObject;
  /** The path's and the operation's, resolved. */
  parameters: JsonObject[];
}

const AMOUNT_NAMES = ["amount", "amount_cents", "cents"];

/** A parameter's name as a `match` can hold it. */
export const matchName = (name: string): string => name.replace(/[^\w-]/g, "_");
const member = (variable: string, name: string): string =>
  /^[A-Za-z_]\w*$/.test(name) && !/^(in|true|false|null)$/.test(name)
    ? `${variable}.${name}`
    : `${variable}["${name}"]`;

function matchOf({ method, path, parameters }: OpenApiEndpoint): string {
  const written = path.replace(/\{([^}]*)\}/g, (whole, name: string, at: number) => {
    // GitHub marks the parameters that may hold slashes.
    const isDeep = parameters.some((one) => one.name === name && one["x-multi-segment"] === true);
    return `{${matchName(name)}${isDeep && at + whole.length === path.length && path[at - 1] === "/" ? "*" : ""}}`;
  });
  return `${method} ${written}`;
}

function typeOf(method: string, hasAmount: boolean): string {
  if (method === "GET" || method === "HEAD") return "read";
  if (method === "DELETE") return "delete";
  return hasAmount ? "transfer_funds" : "write";
}

/** The request's body in the type that rules can read, JSON before a form. `types` has all that the service takes. */
export function requestBodyOf(
  document: OpenApiDocument,
  { operation }: OpenApiEndpoint,
): { type: string | undefined; types: string[]; schema: Json | undefined } {
  const content = document.object(document.object(operation.requestBody).content);
  const types = Object.keys(content);
  const key =
    types.find((one) => one.includes("json")) ?? types.find((one) => one.startsWith(FORM) || one === "*/*");
  return {
    type: key?.startsWith(FORM) ? FORM : key,
    types,
    schema: document.object(content[key ?? ""]).schema,
  };
}

/**
 * Gives the types of what is required, of the amount, and of what a form or a query would otherwise
 * deliver as text. Declaring more would only refuse requests that the service takes.
 */
export function draftOperation(document: OpenApiDocument, endpoint: OpenApiEndpoint): JsonObject {
  const { method, path, operation, parameters } = endpoint;
  const body = requestBodyOf(document, endpoint);
  const isForm = body.type === FORM;
  const { properties, required } = document.members(body.schema);
  const query = parameters.filter((parameter) => parameter.in === "query");
  const pathNames = [...path.matchAll(/\{([^}]*)\}/g)].map(([, name = ""]) => matchName(name));

  const amount = AMOUNT_NAMES.find((name) =>
    /^(integer|number)$/.test(fieldTypeOf(document.object(properties[name]).type) ?? ""),
  );
  const typed = [
    ...query.map(({ name, schema }) => ({ name: textOf(name), schema, isText: true })),
    ...Object.entries(properties)
      .filter(([, schema]) => document.object(schema).readOnly !== true)
      .map(([name, schema]) => ({ name, schema, isText: isForm })),
  ];
  const fields = typed.flatMap(({ name, schema, isText }) => {
    const type = fieldTypeOf(document.object(schema).type);
    const helps =
      required.includes(name) || name === amount || (isText && type !== "string" && type !== "object");
    return type && helps && /^[\w-]{1,200}$/.test(name) && !pathNames.includes(name) ? [[name, type]] : [];
  });
  const summary = textOf(operation.summary).replace(/\s+/g, " ");

  return {
    match: matchOf(endpoint),
    type: typeOf(method, amount !== undefined),
    ...(summary && { description: shorten(visible(summary), 200) }),
    ...(pathNames.length > 0 && { target: pathNames.map((name) => member("path", name)).join(' + "/" + ') }),
    ...(amount && { amount: `body.${amount}` }),
    ...(isForm && { encoding: "form" }),
    ...(fields.length > 0 && { fields: Object.fromEntries(fields) }),
  };
}

export function endpointsOf(document: OpenApiDocument): OpenApiEndpoint[] {
  return Object.entries(document.object(document.root.paths)).flatMap(([path, value]) => {
    const item = path.startsWith("x-") ? {} : document.object(value);
    return Object.keys(item)
      .filter(isMethodKey)
      .map((key) => {
        const operation = { servers: item.servers ?? null, ...document.object(item[key]) };
        const parameters = [item, document.object(item[key])].flatMap((one) => listOf(one.parameters));
        return {
          method: key.toUpperCase(),
          path,
          operation,
          parameters: parameters.map((one) => document.object(one)),
        };
      });
  });
}
