import { numberText, parseDecimal } from "../../kernel/model/json/number.ts";
import { isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import type { TemplateField } from "./template.ts";
import { asText } from "./values.ts";

const QUOTED = String.raw`"([^"]*)"|“([^”]*)”|(?<!\w)'([^']*)'(?!\w)`;
const TOKEN = new RegExp(String.raw`${QUOTED}|[^\s=]+|=`, "g");
const LIST_ITEM = new RegExp(String.raw`${QUOTED}|[^,\s][^,]*`, "g");
const CURRENCY = /^(\p{Sc}|(dollar|buck|euro|pound)s?|usd|eur|gbp)$/iu;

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

function isNameOf(token: Token | undefined, { name }: TemplateField): boolean {
  return token?.isQuoted === false && token.text.toLowerCase() === name.toLowerCase();
}

function isProse({ type, isIdentifier, choices }: TemplateField): boolean {
  return (type === "string" || type === null) && !isIdentifier && !choices;
}

/** Commas part the items of a list, unless they are in quotes or the list is JSON. */
function asValue(text: string, { type }: TemplateField): Json {
  if (type !== "list" || text.startsWith("[")) return text;
  return [...text.matchAll(LIST_ITEM)].map(
    ([item, ...inQuotes]) => inQuotes.find((one) => one !== undefined) ?? item.trim(),
  );
}

/** A whole-number amount is often in cents, so "$40" could be 40 or 4000. */
export function hasUnclearUnit(field: TemplateField, value: Json, words: string[]): boolean {
  if (!field.isAmount || field.type !== "integer") return false;
  const tokens = words.flatMap(tokensOf);
  return tokens.some(({ text }, index) => {
    const [, sign, number] = /^(\p{Sc})?([\d.]+)$/u.exec(text) ?? [];
    const isMoney = sign || [index - 1, index + 1].some((at) => CURRENCY.test(tokens[at]?.text ?? ""));
    return isMoney && number !== undefined && sameNumber(number, asText(value));
  });
}

/** An answer to a question about prose is that prose, whatever fields it mentions, unless it opens as `name=`. */
export function isProseAnswer(answer: string, asked: TemplateField, fields: TemplateField[]): boolean {
  const [first, second] = tokensOf(answer);
  const assigns = first?.isLabel || second?.text === "=" || second?.isQuoted;
  return isProse(asked) && !(assigns && fields.some((field) => isNameOf(first, field)));
}

/** The values that text gives by name: `charge=ch_1`, `charge: ch_1`, `charge is ch_1` or `charge ch_1`. */
export function namedValues(text: string, fields: TemplateField[]): Map<TemplateField, Json> {
  const tokens = tokensOf(text);
  const found = new Map<TemplateField, Json>();
  for (const field of fields) {
    const values = tokens.flatMap((token, index) => {
      if (!isNameOf(token, field)) return [];
      const joiner = tokens[index + 1]?.text;
      const at = index + (joiner === "=" || joiner === "is" ? 2 : 1);
      const value = tokens[at];
      const next = tokens[at + 1];
      if (!value || runsOn(value, next) || next?.text === "=") return [];
      if (hasUnclearUnit(field, value.text, [text])) return [];
      // "To a@acme.example, b@acme.example" must not lose its second item.
      if (field.type === "list" && next && !fields.some((other) => isNameOf(next, other))) return [];
      // Without quotes there is no telling where a text of several words ends.
      const mayRunOn =
        token.isLabel && !field.isIdentifier && field.type === "string" && at + 1 < tokens.length;
      const isPlain = !mayRunOn && (token.isLabel || looksLikeValue(value));
      return isPlain || joiner === "=" || value.isQuoted ? [value.text] : [];
    });
    const [value, ...others] = new Set(values);
    // "Not charge ch_1 but charge ch_2" is for the requester to settle.
    if (value !== undefined && others.length === 0) found.set(field, asValue(value, field));
  }
  return found;
}

/** A whole answer as the value of the field that was asked for, if it can be one. */
export function wholeAnswer(answer: string, field: TemplateField): Json | undefined {
  const [first, ...others] = tokensOf(answer);
  const isSentence = field.isIdentifier && !answer.startsWith("[") && /[^,\s]\s+[^,\s]/.test(answer);
  if (field.type === "list") return isSentence ? undefined : asValue(answer.replace(/\.$/, ""), field);
  if (first && others.length === 0 && (first.isQuoted || !isProse(field))) return first.text;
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
