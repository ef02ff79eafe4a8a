import { hashJson } from "../../model/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";

/** A tool as its server lists it. Only the name has been checked. */
export type Tool = JsonObject & { name: string };

export function isTool(value: Json): value is Tool {
  return isJsonObject(value) && typeof value.name === "string";
}

const PINNED_MEMBERS = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];

/** What a pin covers: all that a model or a host acts on, and nothing that differs between revisions. */
export function definitionOf(tool: Tool): JsonObject {
  return Object.fromEntries(Object.entries(tool).filter(([key]) => PINNED_MEMBERS.includes(key)));
}

export function pinOf(tool: Tool): string {
  return hashJson(definitionOf(tool));
}
