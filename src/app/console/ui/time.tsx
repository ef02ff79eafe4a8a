import { DAY, HOUR, MINUTE, timestamp } from "../../../kernel/model/time.ts";
import type { Markup } from "./view.ts";

/** Rounded down, so that a deadline is never nearer than it reads. */
export function describeSpan(milliseconds: number): string {
  if (milliseconds >= 2 * DAY) return `${Math.floor(milliseconds / DAY)} days`;
  if (milliseconds >= 2 * HOUR) return `${Math.floor(milliseconds / HOUR)} hours`;
  return milliseconds >= MINUTE ? `${Math.floor(milliseconds / MINUTE)} min` : "under a minute";
}

export function fromNow(difference: number): string {
  if (difference > 0) return `in ${describeSpan(difference)}`;
  return difference > -MINUTE ? "just now" : `${describeSpan(-difference)} ago`;
}

/** In UTC, as receipts have it. Given `now`, it reads "5 min ago" or "in 3 hours". */
export function Time({ at, now }: { at: number | string; now?: number }): Markup {
  const milliseconds = typeof at === "number" ? at : Date.parse(at);
  const iso = timestamp(milliseconds);
  const exact = `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;
  return (
    <time datetime={iso} title={exact}>
      {now === undefined ? exact : fromNow(milliseconds - now)}
    </time>
  );
}
