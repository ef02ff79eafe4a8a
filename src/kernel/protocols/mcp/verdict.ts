import { isJsonObject, type JsonObject } from "../../model/json/value.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";

/** What a call's answer says of it. Null leaves it to the HTTP status. */
export function verdictOf(status: number, answer: JsonObject | null): ExecutionStatus | null {
  if (status >= 400) return null;
  if (status >= 300) return "failed";
  if (isJsonObject(answer?.result)) return answer.result.isError === true ? "failed" : "succeeded";
  return answer?.error === undefined ? "unknown" : "failed";
}
