import { parseUnits } from "../../kernel/model/action/amount.ts";
import { asFieldType } from "../../kernel/model/action/fields.ts";
import { canonicalJson } from "../../kernel/model/json/canonical.ts";
import {
  getMember,
  isJsonObject,
  type Json,
  type JsonObject,
  setMember,
} from "../../kernel/model/json/value.ts";
import type { FieldType } from "../../kernel/model/policy/schema/operation.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { quoted, shorten, visible } from "../../kernel/model/text.ts";
import { forwardedPath } from "../../kernel/protocols/http/path.ts";
import type { Conversation, Place, Values } from "./conversation.ts";
import type { Template, TemplateField } from "./template.ts";

const PLACES = ["path", "query", "body"] as const;
const TYPE_WORDS: Record<FieldType, string> = {
  string: "text",
  integer: "a whole number",
  number: "a plain number",
  boolean: "true or false",
  list: "a list",
  object: "an object",
};

export function asText(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** A later value replaces an earlier one, and objects are merged. */
function merge(target: JsonObject, given: JsonObject): void {
  for (const [key, value] of Object.entries(given)) {
    const present = getMember(target, key);
    if (isJsonObject(present) && isJsonObject(value)) merge(present, value);
    else setMember(target, key, value);
  }
}

/** The object that holds the field's value. The gateway takes a field from the query or the body alike. */
function holderOf(values: Values, { place, keys }: TemplateField): JsonObject | undefined {
  const places: Place[] = place === "path" ? [place] : [place, place === "body" ? "query" : "body"];
  return places
    .map((one) =>
      keys
        .slice(0, -1)
        .reduce<Json | undefined>(
          (value, key) => (isJsonObject(value) ? getMember(value, key) : undefined),
          values[one],
        ),
    )
    .filter(isJsonObject)
    .find((holder) => Object.hasOwn(holder, keys.at(-1) ?? ""));
}

export function valueIn(values: Values, field: TemplateField): Json | undefined {
  return holderOf(values, field)?.[field.keys.at(-1) ?? ""];
}

export function setValue(values: Values, field: TemplateField, value: Json): void {
  const holder = holderOf(values, field);
  if (holder) {
    setMember(holder, field.keys.at(-1) ?? "", value);
    return;
  }
  const nested = field.keys.reduceRight<Json>((inner, key) => ({ [key]: inner }), value);
  if (isJsonObject(nested)) merge(values[field.place], nested);
}

/** Takes parameters shaped like an action's, or values by name alone, or both. */
export function takeParameters({ values, unplaced }: Conversation, parameters: JsonObject): void {
  for (const [key, value] of Object.entries(parameters)) {
    const place = PLACES.find((one) => one === key);
    if (place && isJsonObject(value)) merge(values[place], value);
    else if (!place || value !== null) setMember(unplaced, key, value);
  }
}

/** Puts values that came by name where the operation takes them. Returns a name that it has no place for. */
export function placeValues(conversation: Conversation, template: Template): string | undefined {
  const { values } = conversation;
  const { fields, usualPlace, http } = template;
  const named = Object.entries(conversation.unplaced);
  conversation.unplaced = {};
  if (http?.route.method === "GET" || http?.route.method === "HEAD") {
    named.unshift(...Object.entries(values.body));
    values.body = {};
  }
  for (const [name, value] of named) {
    const field = fields.find((one) => one.name === name);
    if (field) setValue(values, field, value);
    else if (PLACES.some((place) => place === name)) return name;
    else merge(values[usualPlace], { [name]: value });
  }
  const inPath = fields.filter(({ place }) => place === "path").map(({ name }) => name);
  const stray = Object.keys(values.path).find((name) => !inPath.includes(name));
  if (stray !== undefined) return `path.${stray}`;
  const [unsent] = http ? [] : Object.keys(values.query);
  return unsent === undefined ? undefined : `query.${unsent}`;
}

/** Gives each value its field's type where it can have it. A null withdraws a value. */
export function settleValues({ values, declined }: Conversation, { fields }: Template): void {
  for (const field of fields) {
    const value = valueIn(values, field);
    if (value === undefined) continue;
    if (value === null) {
      delete holderOf(values, field)?.[field.keys.at(-1) ?? ""];
      declined.push(field.name);
      continue;
    }
    const typed = (field.type && asFieldType(value, field.type)) ?? value;
    const spelled = field.choices?.filter(
      (choice) => asText(choice).toLowerCase() === asText(typed).toLowerCase(),
    );
    setValue(values, field, spelled?.length === 1 ? (spelled[0] ?? typed) : typed);
  }
}

export function expectationOf({ type, choices }: TemplateField): string | null {
  return choices
    ? `one of ${visible(shorten(choices.map(asText).join(", "), 300))}`
    : type && TYPE_WORDS[type];
}

/** Why a value will not do, or null if it will. */
export function faultOf({ upstream }: Template, field: TemplateField, value: Json): string | null {
  const { type, choices, isAmount, place } = field;
  const text = asText(value);
  const fits = choices
    ? choices.some((choice) => canonicalJson(choice) === canonicalJson(value))
    : !type || asFieldType(value, type) !== undefined;
  if (!fits) return `${quoted(text)} is not ${expectationOf(field)}.`;
  if (isAmount && parseUnits(text) === null) return `${quoted(text)} is not an amount of zero or more.`;
  if (place !== "path") return null;
  if (Array.isArray(value) || isJsonObject(value)) return "A path takes one text or number.";
  const path = forwardedPath(upstream, { path: `/${encodeURIComponent(text)}`, query: "" });
  return isRefusal(path) ? `${quoted(text)} cannot stand in a path.` : null;
}
