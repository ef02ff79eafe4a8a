import { errorMessage } from "../model/text.ts";

/** One JSON object a line. Give it ids and codes, never a header, a body or a secret. */
export function log(
  event: string,
  fields: Record<string, string | number | boolean | null | string[] | undefined>,
): void {
  console.log(JSON.stringify({ event, ...fields }));
}

export function logFault(where: string, error: unknown): void {
  console.error(JSON.stringify({ event: "fault", where, error: errorMessage(error) }));
}
