import * as z from "zod";
import { fieldTypeOf } from "../../app/json-schema.ts";
import { isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import type { Expression } from "../../kernel/model/policy/cel/expression.ts";
import { ANY_KEY } from "../../kernel/model/policy/cel/syntax.ts";
import type { Operation } from "../../kernel/model/policy/operation.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { parseRoute, type Route } from "../../kernel/model/policy/routes.ts";
import type { FieldType } from "../../kernel/model/policy/schema/operation.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { shorten, visible } from "../../kernel/model/text.ts";
import type { Place } from "./conversation.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const MAX_TOOL_FIELDS = 200;
const MAX_HINT_LENGTH = 200;

export interface TemplateField {
  name: string;
  /** Within its place: `metadata.order` is two. */
  keys: string[];
  place: Place;
  /** Null when nothing declares one. */
  type: FieldType | null;
  required: boolean;
  choices: Json[] | null;
  hint: string | null;
  isAmount: boolean;
  /** It names the thing acted on, so a sentence is never its value. */
  isIdentifier: boolean;
}

/** An operation as something to fill in. */
export interface Template {
  upstream: Upstream;
  operation: Operation;
  description: string;
  /** Null for an MCP tool. */
  http: { route: Route<unknown>; encoding: "json" | "form" } | null;
  /** Where a value goes when nothing says otherwise. */
  usualPlace: Place;
  fields: TemplateField[];
}

/** The whole names that an expression reads in the body or the query. */
function namesIn(expression: Expression | undefined): string[] {
  return (expression?.reads ?? [])
    .filter(
      ([variable, ...keys]) =>
        /^(body|query)$/.test(variable ?? "") && keys.length > 0 && !keys.includes(ANY_KEY),
    )
    .map(([, ...keys]) => keys.join("."));
}

function declaredFields(policy: Policy, operation: Operation, usualPlace: Place): TemplateField[] {
  const [targets, amounts] = [namesIn(operation.target), namesIn(operation.amount)];
  const names = new Set([...operation.required, ...Object.keys(operation.fields), ...targets, ...amounts]);
  return [...names].map((name) => {
    const keys = name.split(".");
    const readFrom = policy
      .readsOf(operation)
      .flatMap(([variable, key]) => (key === keys[0] ? [variable] : []));
    // `size(body.ids)` reads a list, and not the amount itself.
    const isAmount = /^(body|query)\.(.*)$/.exec(operation.amount?.source.trim() ?? "")?.[2] === name;
    const declared = Object.hasOwn(operation.fields, name) ? operation.fields[name] : undefined;
    return {
      name,
      keys,
      place: (["body", "query"] as const).find((place) => readFrom.includes(place)) ?? usualPlace,
      type: declared ?? (isAmount ? "number" : null),
      required: operation.required.includes(name),
      choices: null,
      hint: null,
      isAmount,
      isIdentifier: targets.includes(name),
    };
  });
}

function pathField(name: string, more: Partial<TemplateField> = {}): TemplateField {
  const basics = { type: null, choices: null, hint: null, isAmount: false };
  return { ...basics, ...more, name, keys: [name], place: "path", required: true, isIdentifier: true };
}

/** The adapter works `recipients` out for the rules. What it takes is `to`, and a text. */
function emailFields(declared: TemplateField[]): TemplateField[] {
  const order = ["to", "subject", "text"];
  const needed = order.flatMap((name) => declared.filter((field) => field.name === name));
  return [
    ...needed.map((field) => ({ ...field, required: true, isIdentifier: field.name === "to" })),
    ...declared.filter(({ name }) => name !== "recipients" && !order.includes(name)),
  ];
}

function httpTemplate(
  policy: Policy,
  upstream: Upstream,
  operation: Operation,
  http: NonNullable<Template["http"]>,
): Template {
  const { method, segments } = http.route;
  const usualPlace = ["GET", "HEAD", "DELETE"].includes(method) ? "query" : "body";
  const read = declaredFields(policy, operation, usualPlace);
  const isEmail = upstream.settings.protocol === "http" && upstream.settings.adapter === "email";
  const declared = isEmail ? emailFields(read) : read;
  const inPath = segments.flatMap(({ names }) => names);
  const fields = [
    ...(method === "*" ? [pathField("method", { type: "string", choices: METHODS })] : []),
    ...inPath.map((name) =>
      pathField(
        name,
        declared.find((field) => field.name === name),
      ),
    ),
    ...declared.filter(({ name }) => !inPath.includes(name)),
  ];
  return { upstream, operation, description: operation.description ?? "", http, usualPlace, fields };
}

export function httpTemplates(policy: Policy, upstream: Upstream, only?: string): Template[] {
  if (upstream.settings.protocol !== "http") return [];
  return Object.entries(upstream.settings.operations).flatMap(([key, { match, encoding, opaque_body }]) => {
    const operation = upstream.operations.get(key);
    // Intake cannot ask for a file's content, and would overwrite the file with `{}`.
    if (!operation || opaque_body || (only && operation.name !== only)) return [];
    const route = parseRoute(match, null);
    return typeof route === "string" ? [] : [httpTemplate(policy, upstream, operation, { route, encoding })];
  });
}

/** A server's own words, made fit for a question. */
function hintOf(description: unknown): string | null {
  return typeof description === "string"
    ? visible(shorten(description.replace(/\s+/g, " "), MAX_HINT_LENGTH))
    : null;
}

function toolFields(inputSchema: Json | undefined): TemplateField[] {
  const { properties, required } = isJsonObject(inputSchema) ? inputSchema : {};
  const needed = z.array(z.string()).catch([]).parse(required);
  const described = new Map(Object.entries(isJsonObject(properties) ? properties : {}));
  return [...new Set([...needed, ...described.keys()])].slice(0, MAX_TOOL_FIELDS).map((name) => {
    const schema = described.get(name);
    const { type, description, enum: choices } = isJsonObject(schema) ? schema : {};

    return {
      name,
      keys: [name],
      place: "body",
      type: fieldTypeOf(type) ?? null,
      required: needed.includes(name),
      choices: Array.isArray(choices) ? choices : null,
      hint: hintOf(description),
      isAmount: false,
      isIdentifier: false,
    };
  });
}

/** The tool's schema says what the server takes, and the policy adds what it needs itself. */
export function toolTemplate(
  policy: Policy,
  upstream: Upstream,
  operation: Operation,
  tool: Record<string, Json | undefined>,
): Template {
  const fields = new Map(toolFields(tool.inputSchema).map((field) => [field.name, field]));
  for (const declared of declaredFields(policy, operation, "body")) {
    const { type = null, required = false, choices = null, hint = null } = fields.get(declared.name) ?? {};
    const merged = { type: type ?? declared.type, required: required || declared.required, choices, hint };
    fields.set(declared.name, { ...declared, ...merged });
  }
  const description = operation.description ?? hintOf(tool.description) ?? "";
  return { upstream, operation, description, http: null, usualPlace: "body", fields: [...fields.values()] };
}
