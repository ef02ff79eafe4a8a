import { numberText } from "../json/number.ts";
import type { Json, JsonObject } from "../json/value.ts";

function* leaves(name: string, value: Json): Generator<string> {
  if (typeof value === "number" || JSON.isRawJSON(value))
    yield `${name}=${encodeURIComponent(numberText(value))}`;
  else if (typeof value !== "object" || value === null) yield `${name}=${encodeURIComponent(value ?? "")}`;
  else {
    for (const [key, member] of Object.entries(value))
      yield* leaves(`${name}[${encodeURIComponent(key)}]`, member);
  }
}

/** The bracket notation that `parseForm` reads: `metadata[a]=b&expand[0]=x`. */
export function encodeForm(fields: JsonObject): string {
  return Object.entries(fields)
    .flatMap(([name, value]) => [...leaves(encodeURIComponent(name), value)])
    .join("&");
}
