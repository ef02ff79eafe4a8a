import type * as z from "zod";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { shorten } from "../../kernel/model/text.ts";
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
  if ("value" in read) return read;
  const causes = read.issues.map(({ path, message }) => [String(path[0] ?? ""), sentence(message)]);
  return refuse("bad_request", `${read.problems}.`, { facts: { fields: Object.fromEntries(causes) } });
}

function sentence(message: string): string {
  return `${message.charAt(0).toUpperCase()}${shorten(message.slice(1), 300)}.`;
}

/** A refusal whose causes are shown beside the fields that they name. Null if there is no cause. */
export function fieldRefusal(causes: Record<string, string | false | undefined>): Refusal | null {
  const given = Object.entries(causes).filter(([, cause]) => cause);
  const detail = given.map(([, cause]) => cause).join(" ");
  return detail ? refuse("bad_request", detail, { facts: { fields: Object.fromEntries(given) } }) : null;
}

export async function readForm(
  body: IncomingBody,
  limit = DEFAULT_BODY_LIMIT,
): Promise<URLSearchParams | Refusal> {
  const bytes = await body.read(limit);
  return isRefusal(bytes) ? bytes : new URLSearchParams(new TextDecoder().decode(bytes));
}
