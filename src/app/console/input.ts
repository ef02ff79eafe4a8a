import type * as z from "zod";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { shorten } from "../../kernel/model/text.ts";
import type { IncomingBody } from "../../kernel/runtime/incoming-body.ts";

const DEFAULT_BODY_LIMIT = 64 * 1024;

/** An empty field counts as absent. A name that comes more than once gives a list. */
export function readFields<Value>(
  params: URLSearchParams,
  schema: z.ZodType<Value> | undefined,
): { value: Value } | Refusal {
  if (!schema) return { value: undefined as Value };
  const given = Map.groupBy(
    [...params].filter(([, value]) => value !== ""),
    ([name]) => name,
  );
  const fields = [...given].map(([name, pairs]) => {
    // A browser sends every line break of a text area as CRLF.
    const values = pairs.map(([, value]) => value.replaceAll("\r\n", "\n"));
    return [name, values.length === 1 ? values[0] : values];
  });
  const parsed = schema.safeParse(Object.fromEntries(fields), {
    error: (issue) => (issue.input === undefined ? "is required" : undefined),
  });
  if (parsed.success) return { value: parsed.data };
  const problems = parsed.error.issues
    .slice(0, 5)
    .map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  return refuse("bad_request", `${shorten(problems.join("; "), 600)}.`);
}

export async function readForm<Value>(
  body: IncomingBody,
  schema: z.ZodType<Value> | undefined,
  limit = DEFAULT_BODY_LIMIT,
): Promise<{ value: Value } | Refusal> {
  const bytes = await body.read(limit);
  return isRefusal(bytes) ? bytes : readFields(new URLSearchParams(new TextDecoder().decode(bytes)), schema);
}
