import type { Description, Subject } from "../../model/action/action.ts";
import { isJsonObject, type Json } from "../../model/json/value.ts";
import { isWrite } from "../../model/kill.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import type { Dialect } from "../../model/policy/schema/upstream.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refusalStatus } from "../../model/refusal.ts";
import { refusalBody, refusalError, refusalHeaders, refusalReply } from "./refusal-reply.ts";

export function dialectOf({ settings }: Upstream): Dialect {
  return settings.protocol === "http" ? settings.dialect : "standard";
}

/** For a caller who is turned away before any policy has been read. */
export function clientDialect(headers: Headers): Dialect {
  const client = headers.get("user-agent") ?? "";
  if (/@slack:web-api\/|slackclient\//.test(client)) return "slack";
  return client.startsWith("resend-") ? "resend" : "standard";
}

function slackRefusal(refusal: Refusal, origin: string, path: string): Response {
  const { code, message, ...about } = refusalError(refusal, origin);
  // The client logs what is marked as an error here.
  const body = {
    ok: false,
    error: code,
    message,
    ...about,
    response_metadata: { messages: [`[ERROR] ${message}`] },
  };
  const { "Retry-After": _, ...headers } = refusalHeaders(refusal);
  // Slack's client retries any status but 200 for half an hour, and takes any 200 to an upload for
  // success. A 429 without Retry-After is the one answer to an upload that makes it fail at once.
  return Response.json(body, { status: path.startsWith("/upload/") ? 429 : 200, headers });
}

/** Words a refusal so that the upstream's own SDK raises it. `path` is the part below the upstream. */
export function dialectRefusal(dialect: Dialect, refusal: Refusal, origin: string, path: string): Response {
  if (dialect === "slack") return slackRefusal(refusal, origin, path);
  if (dialect !== "resend") return refusalReply(refusal, origin);
  const status = refusalStatus(refusal);
  const body = { ...refusalBody(refusal, origin), name: refusal.refused, statusCode: status };
  return Response.json(body, { status, headers: refusalHeaders(refusal) });
}

/** Reads a 2xx reply's JSON. Null leaves the outcome to the HTTP status. */
export type ReplyJudge = (reply: unknown) => ExecutionStatus | null;

const slackOutcome: ReplyJudge = (reply) => {
  if (!isJsonObject(reply) || reply.ok !== false) return null;
  // Slack says of these two that part of the call may have been done.
  return reply.error === "internal_error" || reply.error === "fatal_error" ? "unknown" : "failed";
};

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

/** For the calls to which a 200 can be a failure. */
export function replyJudge(upstream: Upstream, { subjects }: Description): ReplyJudge | null {
  const [{ operation }] = subjects;
  if (upstream.graphql && upstream.openPrefixes.some((prefix) => operation.startsWith(prefix)))
    return (reply) => graphqlOutcome(reply, subjects);
  return dialectOf(upstream) === "slack" ? slackOutcome : null;
}
