import { parseOwnJson } from "./parse.ts";
import { isJsonObject, type Json } from "./value.ts";
export const HIDDEN = "[hidden]";

/** The keys of a path such as `refunds[].secret`. */
export function keysOf(path: string): string[] {
  return path.replaceAll("[]", "").split(".").filter(Boolean);
}

/** Some services encode their JSON twice. */
function hideInText(text: string, paths: string[][]): string {
  if (!/^\s*[[{]/.test(text)) return text;
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  return JSON.stringify(hideMembers(parseOwnJson<Json>(text), paths));
}

/** Replaces the members at the ends of these paths. A list on the way is always entered, so no shape gets around it. */
export function hideMembers(value: Json, paths: string[][]): Json {
  if (paths.length === 0) return value;
  if (typeof value === "string") return hideInText(value, paths);
  if (Array.isArray(value)) return value.map((item) => hideMembers(item, paths));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => {
      const below = paths.filter(([first]) => first === key).map(([, ...rest]) => rest);
      return [key, below.some((rest) => rest.length === 0) ? HIDDEN : hideMembers(member, below)];
    }),
  );
}

/** Only the parts of a value that these paths reach. `*` stands for any key or index. */
export function partsRead(value: Json, paths: string[][]): Json {
  if (paths.some((path) => path.length === 0)) return value;
  const below = (key: string): string[][] =>
    paths.filter(([first]) => first === key || first === "*").map(([, ...rest]) => rest);
  if (Array.isArray(value)) return value.map((item) => partsRead(item, below("*")));
  if (!isJsonObject(value)) return paths.length > 0 ? value : null;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, member]) =>
      below(key).length > 0 ? [[key, partsRead(member, below(key))]] : [],
    ),
  );
}
