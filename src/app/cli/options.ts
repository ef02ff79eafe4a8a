import { type Command, InvalidArgumentError } from "commander";
import { momentOf, receiptFilters } from "../../features/activity/model/search.ts";
import { timestamp } from "../../kernel/model/time.ts";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

/** A time with its zone, a day in UTC or an age, as the time that it stands for. */
export function moment(text: string): string {
  if (receiptFilters.since.safeParse(text).success)
    return timestamp(Math.max(0, momentOf(text.trim(), Date.now())));
  throw new InvalidArgumentError(
    "It must be a time with its zone (2026-01-31T09:00:00Z), a day (2026-01-31) or an age (7d).",
  );
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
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
