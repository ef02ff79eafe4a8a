import type { UpstreamRequest } from "../../model/action/action.ts";
import { isJsonObject } from "../../model/json/value.ts";
import type { Dialect } from "../../model/policy/schema/upstream.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refusalStatus } from "../../model/refusal.ts";
import type { Asker } from "../protocol.ts";
import { awsRefusal } from "./aws.ts";
import { gitRefusal } from "./git.ts";
import type { ReplyJudge } from "./protocol.ts";
import { refusalBody, refusalError, refusalHeaders, refusalReply } from "./refusal-reply.ts";

export function dialectOf({ settings }: Upstream): Dialect {
  return settings.protocol === "http" ? settings.dialect : "standard";
}

/** For a caller who is turned away before any policy has been read. */
export function clientDialect(headers: Headers): Dialect {
  const client = headers.get("user-agent") ?? "";
  if (/@slack:web-api\/|slackclient\//.test(client)) return "slack";
  if (client.startsWith("git/")) return "git";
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

/** Words a refusal so that the upstream's own SDK raises it.  */
export function dialectRefusal(refusal: Refusal, { dialect, origin, path, push, aws }: Asker): Response {
  if (aws) return awsRefusal(refusal, origin, aws);
  if (dialect === "git") return gitRefusal(refusal, origin, push);
  if (dialect === "slack") return slackRefusal(refusal, origin, path);
  if (dialect !== "resend") return refusalReply(refusal, origin);
  const status = refusalStatus(refusal);
  const body = { ...refusalBody(refusal, origin), name: refusal.refused, statusCode: status };
  return Response.json(body, { status, headers: refusalHeaders(refusal) });
}

export function asksGitHubVersion(upstream: Upstream, { path, passed }: UpstreamRequest): boolean {
  return (
    dialectOf(upstream) === "github" && path === "/meta" && /^GitHub CLI /.test(passed["user-agent"] ?? "")
  );
}

/** `gh` takes the gateway for an Enterprise Server, and stops if that has no version. github.com has none, and is ahead of them all. */
export function withGitHubVersion(meta: unknown, text: string): string {
  return isJsonObject(meta) ? JSON.stringify({ installed_version: "99.0.0", ...meta }) : text;
}

export const slackOutcome: ReplyJudge = (reply) => {
  if (!isJsonObject(reply) || reply.ok !== false) return null;
  // Slack says of these two that part of the call may have been done.
  return reply.error === "internal_error" || reply.error === "fatal_error" ? "unknown" : "failed";
};
