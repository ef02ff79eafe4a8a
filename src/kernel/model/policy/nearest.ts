import { closest } from "fastest-levenshtein";

/** The sentence that follows "unknown name", or nothing when there is nothing to offer. */
export function suggestName(name: string, known: Iterable<string>): string {
  const names = [...known].filter(Boolean);
  return names.length === 0 ? "" : ` The nearest is "${closest(name, names)}".`;
}
