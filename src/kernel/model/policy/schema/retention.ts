import * as z from "zod";
import { DAY, formatDuration, HOUR, MINUTE } from "../../time.ts";
import { duration } from "./common.ts";

/** Repeated admissions and late outcomes look for their entry in the shard, so it stays there this long. */
export const SOONEST_ARCHIVING = 10 * MINUTE;
const LONGEST = 3650 * DAY;

function atLeast(shortest: number): z.ZodType<number, string> {
  return duration(LONGEST).refine((time) => time >= shortest, `must be at least ${formatDuration(shortest)}`);
}

const retentionSchema = z.strictObject({
  actions: atLeast(HOUR).default(30 * DAY),
  // Longer than a token lives, so that it outlasts every token that was valid when the nonce was spent.
  nonces: atLeast(25 * HOUR).default(7 * DAY),
  archive_after: atLeast(SOONEST_ARCHIVING).default(HOUR),
});

/** Top-level keys of the policy. */
export const retentionKeys = { retention: retentionSchema.prefault({}) };
