import type * as z from "zod";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import type { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { validate } from "../validate.ts";

const DEFAULT_BODY_LIMIT = 64 * 1024;

/** An empty field counts as absent. A name that comes more than once gives a list. */
export function readFields<Value>(
  params: URLSearchParams,
  schema: z.ZodType<Value> | undefined,
): { value: Value } | Refusal {
  const given = Map.groupBy(
    [...params].filter(([, value]) => value !== ""),
    ([name]) => name,
  );
  const fields = [...given].map(([name, pairs]) => {
    // A browser sends every line break of a text area as CRLF.
    const values = pairs.map(([, value]) => value.replaceAll("\r\n", "\n"));
    return [name, values.length === 1 ? values[0] : values];
  });
  const read = validate(schema, Object.fromEntries(fields));
  return "value" in read ? read : refuse("bad_request", `${read.problems}.`);
}

export async function readForm<Value>(
  body: IncomingBody,
  schema: z.ZodType<Value> | undefined,
  limit = DEFAULT_BODY_LIMIT,
): Promise<{ value: Value } | Refusal> {
  const bytes = await body.read(limit);
  return isRefusal(bytes) ? bytes : readFields(new URLSearchParams(new TextDecoder().decode(bytes)), schema);
}
