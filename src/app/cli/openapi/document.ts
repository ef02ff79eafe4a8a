import { unescape as unescapeUrl } from "node:querystring";
import { parse } from "yaml";
import { getMember, isJsonObject, type Json, type JsonObject } from "../../../kernel/model/json/value.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { Failure } from "../failure.ts";
import { readText } from "../files.ts";

const MAX_REFERENCE_HOPS = 32;

export const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value.trim() : "");

/** An OpenAPI 3 document. Real ones are often a little wrong, so what is malformed reads as absent. */
export class OpenApiDocument {
  readonly root: JsonObject;
  /** References that lead to another file, or nowhere. */
  readonly unresolved = new Set<string>();

  constructor(path: string) {
    const text = readText(path);
    let root: unknown;
    try {
      // JSON is YAML too, but a document of 13 MB takes the YAML parser far longer.
      root = /^\s*\{\s*"/.test(text) ? JSON.parse(text) : parse(text, { merge: true, maxAliasCount: 10_000 });
    } catch (error) {
      throw new Failure(`${path} is not JSON or YAML: ${errorMessage(error).replace(/:?\n.*/s, "")}`);
    }
    if (isJsonObject(root) && root.swagger)
      throw new Failure(`${path} is Swagger 2. Convert it to OpenAPI 3 first.`);
    if (!isJsonObject(root) || !/^3(\.|$)/.test(String(root.openapi)))
      throw new Failure(`${path} is not an OpenAPI 3 document: it has no "openapi: 3.x".`);
    this.root = root;
  }

  /** The object that a value is or refers to. */
  object(value: Json | undefined, hops = 0): JsonObject {
    if (!isJsonObject(value)) return {};
    const { $ref: reference, ...beside } = value;
    if (typeof reference !== "string") return value;
    const target = hops < MAX_REFERENCE_HOPS ? this.#follow(reference) : undefined;
    if (target === undefined) this.unresolved.add(reference);
    return { ...this.object(target, hops + 1), ...beside };
  }

  /** A schema's properties and required names, with those of its `allOf`. */
  members(value: Json | undefined): { properties: JsonObject; required: Json[] } {
    const schemas = new Map([[value, this.object(value)]]);
    for (const schema of schemas.values()) {
      for (const part of listOf(schema.allOf)) if (!schemas.has(part)) schemas.set(part, this.object(part));
    }
    const all = [...schemas.values()];
    return {
      properties: Object.fromEntries(
        all.flatMap(({ properties }) => Object.entries(this.object(properties))),
      ),
      required: all.flatMap(({ required }) => listOf(required)),
    };
  }

  #follow(reference: string): Json | undefined {
    if (!reference.startsWith("#/")) return undefined;
    return reference
      .split("/")
      .slice(1)
      .map(unescapeKey)
      .reduce<Json | undefined>((parent, key) => {
        if (Array.isArray(parent)) return parent[Number(key)];
        return isJsonObject(parent) ? getMember(parent, key) : undefined;
      }, this.root);
  }
}

function unescapeKey(key: string): string {
  return unescapeUrl(key).replaceAll("~1", "/").replaceAll("~0", "~");
}
