import { createInterface } from "node:readline/promises";
import stringWidth from "string-width";
import { visible } from "../../kernel/model/text.ts";
import { Failure } from "./failure.ts";

export type Cell = string | number | boolean | null | undefined;

/** Set once, from `--json`. */
export const output = { json: false };

/** Keeps line breaks, and spells out whatever else could move the cursor or hide text. */
export function plain(text: string): string {
  return text.split("\n").map(visible).join("\n");
}

/** Still the same JSON, with the characters that a terminal would act on escaped. */
export function jsonText(value: unknown): string {
  const escaped = (character: string): string =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value, null, 2).replace(
    /[\u007f-\u009f\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
    escaped,
  );
}

/** Prints a command's result: as JSON with `--json`, else in words. */
export function show(value: unknown, words: () => string): void {
  console.log(output.json ? jsonText(value) : plain(words()));
}

function aligned(rows: Cell[][]): string {
  const texts = rows.map((row) => row.map((cell) => visible(String(cell ?? "-"))));
  const widths =
    texts[0]?.map((_, column) => Math.max(...texts.map((row) => stringWidth(row[column] ?? "")))) ?? [];
  const pad = (text: string, column: number): string =>
    text + " ".repeat((widths[column] ?? 0) - stringWidth(text));
  return texts.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

/** By heading. */
export type Columns<Row> = Record<string, (row: Row) => Cell>;

export function table<Row>(rows: Row[], columns: Columns<Row>, empty: string): string {
  if (rows.length === 0) return empty;
  return aligned([
    Object.keys(columns),
    ...rows.map((row) => Object.values(columns).map((cell) => cell(row))),
  ]);
}

/** A label and a value on each line. A list takes several lines, and an absent value none. */
export function details(facts: Record<string, Cell | string[]>): string {
  const rows = Object.entries(facts).flatMap(([label, value]) =>
    [value ?? []].flat().map((line, index) => [index === 0 ? label : "", line]),
  );
  return aligned(rows);
}

export function moreHint(next: string | null): string {
  return next ? `\nThere are more: add --cursor ${next}` : "";
}

/** Asks only at a terminal, so that a script never waits for an answer. */
export async function confirm(question: string, given: { yes?: boolean }): Promise<void> {
  if (given.yes || !process.stdin.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).catch(() => "");
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure("Nothing was changed.");
}
