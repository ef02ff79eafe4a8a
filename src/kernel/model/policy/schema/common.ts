import * as z from "zod";
import { formatUnits, parseUnits } from "../../action/amount.ts";
import { numberText } from "../../json/number.ts";
import type { ExactNumber } from "../../json/value.ts";
import { PRINCIPAL_ID, ROLE_NAME } from "../../principal.ts";
import { formatDuration, parseDuration } from "../../time.ts";

export const name = z
  .string()
  .regex(/^[A-Za-z0-9][\w-]{0,63}$/, "must be letters, digits, _ and -, at most 64");
export const role = z.string().regex(ROLE_NAME, "must be a role's name");
export const expression = z.string().min(1);
export const operationPatterns = z.array(z.string().min(1).max(200)).min(1);
export const runMode = z.literal("on_approval");
export const modifier = z.int().min(-100).max(100);

/** Only these can be named, so that no policy can send the gateway's own keys anywhere. */
export const secretName = z
  .string()
  .regex(/^UPSTREAM_[A-Z0-9_]+$/, "must be the name of a secret that starts with UPSTREAM_");

/** Becomes milliseconds. */
export function duration(longest: number): z.ZodType<number, string> {
  return z.string({ error: "must be a duration such as 30s, 15m, 24h or 7d" }).transform((text, context) => {
    const milliseconds = parseDuration(text);
    if (milliseconds && milliseconds <= longest) return milliseconds;
    const message = milliseconds
      ? `may be at most ${formatDuration(longest)}`
      : "must be a duration such as 30s, 15m, 24h or 7d";
    context.addIssue({ code: "custom", message });
    return z.NEVER;
  });
}

/** Becomes an exact decimal, as text. */
export const amount = z
  .union([z.number(), z.string(), z.custom<ExactNumber>(JSON.isRawJSON)], { error: "must be a number" })
  .transform((value, context) => {
    const units = parseUnits(typeof value === "string" ? value : numberText(value));
    if (units !== null) return formatUnits(units);
    context.addIssue({
      code: "custom",
      message: "must be a plain number that is not negative, such as 5000 or 49.99",
    });
    return z.NEVER;
  });

/** One of some capitalised words, in any case. */
export function word<const Word extends string>(...words: Word[]): z.ZodType<Word> {
  return z
    .preprocess((value) => (typeof value === "string" ? value.toUpperCase() : value), z.enum(words))
    .meta({ enum: [...words, ...words.map((one) => one.toLowerCase())] });
}

export const LOOPBACK_HOST = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

/** Secrets travel to these addresses, so plain HTTP stays on this machine. */
export const secureUrlWithQuery = z.string().superRefine((text, context) => {
  const url = URL.parse(text);
  const complain = (message: string): void => context.addIssue({ code: "custom", message });
  if (!url) complain("must be a URL such as https://api.example.com");
  else if (url.protocol !== "https:" && !(url.protocol === "http:" && LOOPBACK_HOST.test(url.hostname))) {
    complain("must use https, except on loopback");
  } else if (url.username || url.password || url.hash) {
    complain("may not hold a user, a password or a fragment");
  }
});

export const secureUrl = secureUrlWithQuery.refine(
  (text) => !URL.parse(text)?.search,
  "may not hold a query",
);

export const agentIdSchema = z.string().regex(PRINCIPAL_ID, "must be an agent's id");

/** A list whose items have different ids. */
export function listWithIds<Item extends { id: string }>(
  item: z.ZodType<Item>,
  most: number,
): z.ZodType<Item[]> {
  return z
    .array(item)
    .max(most)
    .superRefine((items, context) => {
      for (const [index, { id }] of items.entries())
        if (items.findIndex((other) => other.id === id) < index)
          context.addIssue({ code: "custom", path: [index, "id"], message: `"${id}" is used twice` });
    });
}
