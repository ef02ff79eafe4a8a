import { type Command, InvalidArgumentError } from "commander";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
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
