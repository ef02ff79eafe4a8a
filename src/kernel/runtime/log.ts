import { errorMessage } from "../model/text.ts";

/** One JSON object a line. Give it ids and codes, never a header, a body or a secret. */
export function log(
  event: string,
  fields: Record<string, string | number | boolean | null | string[] | undefined>,
): void {
  console.log(JSON.stringify({ event, ...fields }));
}

/** Some errors have no message, and some say what matters in their cause. */
function causeOf(error: unknown, depth = 0): string {
  const own =
    errorMessage(error) || (error instanceof Error ? error.name : `A thrown ${typeof error} with no text`);
  return error instanceof Error && error.cause !== undefined && depth < 3
    ? `${own}: ${causeOf(error.cause, depth + 1)}`
    : own;
}

export function logFault(where: string, error: unknown): void {
  console.error(JSON.stringify({ event: "fault", where, error: causeOf(error) }));
}
