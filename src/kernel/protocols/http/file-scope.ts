import { Buffer } from "node:buffer";
import type { UpstreamRequest } from "../../model/action/action.ts";
import type { JsonObject } from "../../model/json/value.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";

/** R2 takes keys of 1,024 bytes, and the upstream's own folder comes first. */
const MAX_PATH_BYTES = 900;
const ETAGS = /^(\*|(W\/)?"[^"]*"(, *(W\/)?"[^"]*")*)$/;

export function isListing({ method, path }: UpstreamRequest): boolean {
  return method === "GET" && path === "/";
}

function conditionFault({ method, bound }: UpstreamRequest): Refusal | null {
  if (method === "DELETE" && Object.keys(bound).some((name) => name.startsWith("if-")))
    return refuse("bad_request", "A file cannot be deleted on a condition. Leave out the If- header.");
  return [bound["if-match"], bound["if-none-match"]].every((list) => list === undefined || ETAGS.test(list))
    ? null
    : refuse("bad_request", "If-Match and If-None-Match take * or ETags in quotes.");
}

/**
 * The one file, or the prefix to list, that a call to the file adapter may touch. It comes from the
 * request's own path, since a policy's operations can name their parameters as they like.
 */
export function fileScope(request: UpstreamRequest, query: JsonObject): string[] | Refusal {
  if (!["GET", "PUT", "DELETE"].includes(request.method))
    return refuse("bad_request", "Files take GET, PUT and DELETE.");
  const scope = isListing(request) ? (query.prefix ?? "") : decodeURIComponent(request.path.slice(1));
  if (typeof scope !== "string" || Buffer.byteLength(scope) > MAX_PATH_BYTES)
    return refuse("bad_request", `A file's path must be text of at most ${MAX_PATH_BYTES} bytes.`);
  if (!isListing(request) && scope.split("/").includes(""))
    return refuse(
      "bad_request",
      'A file\'s path may not have an empty part. To list a folder, GET "/?prefix=…".',
    );
  return conditionFault(request) ?? [scope];
}
