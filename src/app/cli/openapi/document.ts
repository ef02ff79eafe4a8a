import { upgradeFromTwoToThree } from "@scalar/openapi-upgrader/2.0-to-3.0";
import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../../kernel/model/json/value.ts";
import { Failure } from "../failure.ts";
import { DescriptionFiles } from "./files.ts";

const MAX_REFERENCE_HOPS = 32;
export const FORM = "application/x-www-form-urlencoded";

export const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value.trim() : "");
export const isMethodKey = (key: string): boolean => /^(get|head|post|put|patch|delete|options)$/i.test(key);

/** Swagger 2's `consumes`. Many descriptions have form fields, and name no form there. */
function bodyTypes(consumes: Json | undefined, parameters: JsonObject[]): string[] {
  const fields = parameters.filter((one) => one.in === "formData");
  const named = listOf(consumes)
    .map(textOf)
    .filter((type) => fields.length === 0 || type.includes("form"));
  if (named.length > 0) return named;
  if (fields.length === 0) return ["application/json"];
  return [fields.some(({ type }) => type === "file") ? "multipart/form-data" : FORM];
}

/** A description as OpenAPI 3. Real ones are often a little wrong, so what is malformed reads as absent. */
export class OpenApiDocument {
  readonly root: JsonObject;
  readonly files: DescriptionFiles;

  constructor(path: string, folder?: string) {
    this.files = new DescriptionFiles(path, folder);
    const given = this.object(this.files.main);
    this.root = /^2(\.0)?$/.test(String(given.swagger)) ? this.#upgraded(given) : given;
    if (!/^3(\.|$)/.test(String(this.root.openapi)))
      throw new Failure(
        `${path} is not an OpenAPI 3 document, nor Swagger 2: it has no "openapi: 3.x" or "swagger: 2.0".`,
      );
  }

  /** The object that a value is or refers to. */
  object(value: Json | undefined, hops = 0): JsonObject {
    if (!isJsonObject(value)) return {};
    const { $ref: reference, ...beside } = value;
    if (typeof reference !== "string") return value;
    if (hops === MAX_REFERENCE_HOPS) this.files.problems.add("Some references only lead to each other.");
    const target = hops < MAX_REFERENCE_HOPS ? this.files.follow(reference) : undefined;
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

  /** The converter knows one file, and expects it to be valid. So it gets the parts that it must change, resolved. */
  #upgraded(swagger: JsonObject): JsonObject {
    const mapped = (
      value: Json | undefined,
      map: (member: JsonObject, key: string) => JsonObject,
    ): JsonObject =>
      Object.fromEntries(
        Object.entries(this.object(value)).map(([key, member]) => [key, map(this.object(member), key)]),
      );
    const operationOf = ({ responses, ...operation }: JsonObject, shared: Json | undefined): JsonObject => {
      const all = [...listOf(shared), ...listOf(operation.parameters)].map((one) => this.object(one));
      // The operation's own replace the path's.
      const byPlace = new Map(
        all.filter((one) => one.in).map((one) => [one.in === "body" ? "" : `${one.in} ${one.name}`, one]),
      );
      const parameters = [...byPlace.values()].map((one) => structuredClone(one));
      return {
        ...operation,
        parameters,
        consumes: bodyTypes(operation.consumes ?? swagger.consumes, parameters),
      };
    };
    const schemes = listOf(swagger.schemes);
    const upgraded: unknown = upgradeFromTwoToThree({
      ...keepMembers(swagger, (key) => ["host", "basePath", "security"].includes(key)),
      swagger: "2.0",
      schemes: schemes.length === 0 || schemes.includes("https") ? ["https"] : schemes,
      securityDefinitions: mapped(swagger.securityDefinitions, (scheme) => scheme),
      paths: mapped(swagger.paths, (item) =>
        mapped(keepMembers(item, isMethodKey), (operation) => operationOf(operation, item.parameters)),
      ),
    });
    return isJsonObject(upgraded) ? upgraded : {};
  }
}
