import * as z from "zod";
import { MAX_TARGET_LENGTH } from "../../../kernel/model/action/action.ts";
import { parseDuration } from "../../../kernel/model/time.ts";
import { OUTCOMES } from "./outcome.ts";

const absolute = z.union([z.iso.datetime({ offset: true }), z.iso.date()]);

/** Milliseconds for a time with its zone, for a day (from its start in UTC), or for a duration before now. */
export function momentOf(text: string, now: number): number {
  const ago = parseDuration(text);
  return ago === null ? Date.parse(text) : now - ago;
}

const moment = z
  .string()
  .trim()
  .refine(
    (text) => parseDuration(text) !== null || absolute.safeParse(text).success,
    "must be a time with its zone (2026-01-31T09:00:00Z; in a URL, + is %2B), a day (2026-01-31) or an age (24h)",
  );

export const receiptFilters = {
  agent: z.string().trim().max(128).optional().describe("The requester: an agent or a person."),
  operation: z
    .string()
    .trim()
    .max(300)
    .regex(/^[^*]*\*?$/, "may have * only at its end")
    .optional()
    .describe("A name, or the start of one followed by *."),
  target: z.string().max(MAX_TARGET_LENGTH).optional().describe("The exact target."),
  action: z.string().trim().max(100).optional().describe("An action's id."),
  outcome: z.enum(OUTCOMES).optional(),
  since: moment.optional().describe("Recorded at or after: a time, a day in UTC, or an age such as 24h."),
  until: moment.optional().describe("Recorded before."),
};

export type ReceiptFilters = z.infer<z.ZodObject<typeof receiptFilters>>;
