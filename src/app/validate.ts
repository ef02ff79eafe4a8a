import type * as z from "zod";
import { shorten } from "../kernel/model/text.ts";

/** The parsed value, or the first few problems in one line. `absent` is said of a missing member. */
export function validate<Value>(
  schema: z.ZodType<Value> | undefined,
  input: unknown,
  absent = "is required",
): { value: Value } | { problems: string; issues: z.core.$ZodIssue[] } {
  if (!schema) return { value: undefined as Value };
  const parsed = schema.safeParse(input, {
    error: (issue) => (issue.input === undefined ? absent : undefined),
  });
  if (parsed.success) return { value: parsed.data };
  const problems = parsed.error.issues
    .slice(0, 5)
    .map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  return { problems: shorten(problems.join("; "), 600), issues: parsed.error.issues };
}
