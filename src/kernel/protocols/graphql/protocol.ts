import type { Subject } from "../../model/action/action.ts";
import { isJsonObject, type Json } from "../../model/json/value.ts";
import { isWrite } from "../../model/kill.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import { http, httpExchange } from "../http/protocol.ts";
import type { Protocol } from "../protocol.ts";

/** An error in what a mutation returns, or in a later one, nulls the result of a mutation that ran. */
function mayHaveRun(errors: Json[], rootFields: number): boolean {
  const paths = errors.flatMap((error) =>
    isJsonObject(error) && Array.isArray(error.path) ? [error.path] : [],
  );
  const failedFields = new Set(paths.map(([field]) => field)).size;
  return paths.some((path) => path.length > 1) || Math.max(failedFields, 1) < rootFields;
}

function graphqlOutcome(reply: unknown, subjects: Subject[]): ExecutionStatus | null {
  if (!isJsonObject(reply) || !Array.isArray(reply.errors) || reply.errors.length === 0) return null;
  const { data, errors } = reply;
  // A request that fails before it is executed gets no `data` member at all.
  if (data === undefined) return "failed";
  if (isJsonObject(data) && Object.values(data).some((value) => value !== null)) return null;
  const writes = subjects.some(({ type }) => isWrite(type));
  return writes && mayHaveRun(errors, subjects.length) ? "unknown" : "failed";
}

/** GraphQL is one route of an HTTP upstream, whose other routes stay plain HTTP. */
export const graphql: Protocol = {
  ...http,

  async open(context, call) {
    const { subjects } = call.description;
    const isGraphql = call.upstream.openPrefixes.some((prefix) => subjects[0].operation.startsWith(prefix));
    return isGraphql
      ? httpExchange(context, call, (reply) => graphqlOutcome(reply, subjects))
      : http.open(context, call);
  },
};
