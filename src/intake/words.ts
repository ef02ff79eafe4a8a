import { numberText, parseDecimal } from "../core/json/number.ts";
import { isJsonObject, type Json } from "../core/json/value.ts";
import type { Field } from "./template.ts";

const QUOTED = String.raw`"([^"]*)"|“([^”]*)”|(?<!\w)'([^']*)'(?!\w)`;
const TOKEN = new RegExp(String.raw`${QUOTED}|[^\s=]+|=`, "g");

interface Token {
  text: string;
  isQuoted: boolean;
  /** It ends in a colon, as a label does. */
  isLabel: boolean;
}

/** Splits at spaces and `=`, and drops the punctuation of the sentence around each word. */
function tokensOf(text: string): Token[] {
  return [...text.matchAll(TOKEN)].map(([word, ...inQuotes]) => {
    const quoted = inQuotes.find((one) => one !== undefined);
    const bare = word.replace(/^[(]+|[.,;:!?)]+$/g, "") || word;
    return {
      text: quoted ?? bare,
      isQuoted: quoted !== undefined,
      isLabel: quoted === undefined && word.endsWith(":"),
    };
  });
}

/** After a field's name and no `=`, only something that is plainly a value counts. */
function looksLikeValue({ text, isQuoted }: Token): boolean {
  return isQuoted || /[\d@]/.test(text);
}

/** "5 000" and "5 thousand" are not 5. */
function runsOn(value: Token, next: Token | undefined): boolean {
  return (
    /^[\d.,]+$/.test(value.text) && /^(\d|(k|m|hundred|thousand|million|billion)$)/i.test(next?.text ?? "")
  );
}

/** The values that text gives by name: `charge=ch_1`, `charge: ch_1`, `charge is ch_1` or `charge ch_1`. */
export function namedValues(text: string, fields: Field[]): Map<Field, string> {
  const tokens = tokensOf(text);
  const found = new Map<Field, string>();
  for (const field of fields) {
    const values = tokens.flatMap((token, index) => {
      if (token.isQuoted || token.text.toLowerCase() !== field.name.toLowerCase()) return [];
      const joiner = tokens[index + 1]?.text;
      const at = index + (joiner === "=" || joiner === "is" ? 2 : 1);
      const value = tokens[at];
      if (!value || runsOn(value, tokens[at + 1]) || tokens[at + 1]?.text === "=") return [];
      // Without quotes there is no telling where a text of several words ends.
      const mayRunOn =
        token.isLabel && !field.isIdentifier && field.type === "string" && at + 1 < tokens.length;
      const isPlain = !mayRunOn && (token.isLabel || looksLikeValue(value));
      return isPlain || joiner === "=" || value.isQuoted ? [value.text] : [];
    });
    const [value, ...others] = new Set(values);
    // "Not charge ch_1 but charge ch_2" is for the requester to settle.
    if (value !== undefined && others.length === 0) found.set(field, value);
  }
  return found;
}

/** A whole answer as the value of the field that was asked for, if it can be one. */
export function wholeAnswer(answer: string, field: Field): string | undefined {
  const [first, ...others] = tokensOf(answer);
  const isProse = (field.type === "string" || field.type === null) && !field.isIdentifier && !field.choices;
  if (first && others.length === 0 && (first.isQuoted || !isProse)) return first.text;
  return field.isIdentifier ? undefined : answer;
}

function saidNumbers(words: string[]): string[] {
  return words.flatMap(tokensOf).flatMap(({ text }) => /^[$€£#]?(-?[\d.]+)$/.exec(text)?.[1] ?? []);
}

const sameNumber = (a: string, b: string): boolean =>
  JSON.stringify(parseDecimal(a)) === JSON.stringify(parseDecimal(b));

/** Whether text stands in the words as a whole, so that `ch_1` is not found in `ch_12`, nor `40` in `40.5`. */
function standsIn(words: string, text: string): boolean {
  for (let at = words.indexOf(text); at !== -1; at = words.indexOf(text, at + 1)) {
    const [before, after] = [words.slice(0, at), words.slice(at + text.length)];
    if (/(^|[\s"'“(=$€£#])$/.test(before) && /^["'”).,;:!?]*(\s|$)/.test(after)) return true;
  }
  return false;
}

/** Whether the requester really said this value. */
export function wasSaid(value: Json, words: string[]): boolean {
  if (typeof value === "number" || JSON.isRawJSON(value))
    return saidNumbers(words).some((said) => sameNumber(said, numberText(value)));
  if (Array.isArray(value)) return value.length > 0 && value.every((item) => wasSaid(item, words));
  if (isJsonObject(value)) return wasSaid(Object.entries(value).flat(), words);
  return value !== null && value !== "" && words.some((said) => standsIn(said, String(value)));
}

/** Whether the words hold a number that no value accounts for, as "refund $40" does until there is an amount. */
export function hasSpareNumber(words: string[], values: Json[]): boolean {
  const used = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  return words
    .flatMap(tokensOf)
    .some(({ text }) => /^[$€£]?\d/.test(text) && !used.some((value) => standsIn(value, text)));
}
