import { closingQuote } from "./reader.ts";

export interface MemberSource {
  /** As written, with its quotes and escapes. */
  key: string;
  value: string;
}

/** The members of a JSON object as they were written. The text may be cut short, and is not checked. */
export function* memberSources(text: string): Generator<MemberSource> {
  let [depth, latest] = [0, ""];
  let open: { key: string; start: number } | null = null;
  for (let at = 0; at < text.length; at++) {
    const mark = text[at];
    if (mark === '"') {
      const end = closingQuote(text, at);
      if (depth === 1) latest = text.slice(at, end + 1);
      at = end;
    } else if (depth === 1 && mark === ":") open = { key: latest, start: at + 1 };
    else if (depth === 1 && open && (mark === "," || mark === "}")) {
      yield { key: open.key, value: text.slice(open.start, at).trim() };
      open = null;
    } else if (mark === "{" || mark === "[") depth++;
    else if (mark === "}" || mark === "]") depth--;
  }
  if (open) yield { key: open.key, value: text.slice(open.start).trim() };
}
