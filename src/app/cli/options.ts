import { type Command, InvalidArgumentError } from "commander";
import * as z from "zod";
import { DAY, parseDuration, timestamp } from "../../kernel/model/time.ts";
import { wrongUse } from "./failure.ts";
import { readText } from "./files.ts";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

const timeOrDay = z.union([z.iso.datetime({ offset: true }), z.iso.date()]);

/** A time with its zone, a day in UTC or an age, as a timestamp. */
export function parseMoment(given: string): string {
  const text = given.trim();
  const age = parseDuration(text);
  if (age !== null || timeOrDay.safeParse(text).success)
    return timestamp(Math.max(0, age === null ? Date.parse(text) : Date.now() - age));
  throw new InvalidArgumentError(
    "It must be a time with its zone (2026-01-31T09:00:00Z), a day (2026-01-31) or an age (7d).",
  );
}

/** A timer cannot wait much longer than 24 days. */
export function parseTimerDuration(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds && milliseconds <= 21 * DAY) return milliseconds;
  throw new InvalidArgumentError("It must be a duration such as 10s, 5m or 1h, and at most 21d.");
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function commaSeparated(values: string[]): string[] {
  return values.flatMap((value) => value.trim().split(/\s*,\s*/));
}

/** The value of `--data`, which is a file's text if it starts with @. */
export function readData(data: string | undefined): string | undefined {
  return data?.startsWith("@") ? readText(data.slice(1)) : data;
}

export function splitHeader(line: string): [name: string, value: string] {
  const [, name, value = ""] = /^([^:\s]+):\s*(.*)$/s.exec(line) ?? [];
  if (!name) throw wrongUse('Write a header as "Name: value".');
  return [name, value];
}

export interface Paging {
  limit?: number;
  cursor?: string;
}

export function withPaging(command: Command): Command {
  return command
    .option("--limit <n>", "how many to list (default 100)", wholeNumber(1, 1000))
    .option("--cursor <cursor>", "go on from an earlier list");
}
