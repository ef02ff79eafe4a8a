import { Buffer } from "node:buffer";
import type { ActionParameters, UpstreamRequest } from "../../core/action/action.ts";
import { type Refusal, refuse } from "../../core/refusal.ts";

/** R2 takes keys of 1,024 bytes, and the upstream's own folder comes first. */
const MAX_PATH_BYTES = 900;
const ETAGS = /^(\*|(W\/)?"[^"]*"(, *(W\/)?"[^"]*")*)$/;

/** The one file, or the prefix to list, that a call to the file adapter may touch. */
export function fileScope(request: UpstreamRequest, { path, query }: ActionParameters): string[] | Refusal {
  const scope = path.path ?? query.prefix ?? "";
  if (typeof scope !== "string" || Buffer.byteLength(scope) > MAX_PATH_BYTES)
    return refuse("bad_request", `A file's path must be text of at most ${MAX_PATH_BYTES} bytes.`);
  if (path.path !== undefined && scope.split("/").includes("")) {
    return refuse(
      "bad_request",
      'A file\'s path may not have an empty part. To list a folder, GET "/?prefix=…".',
    );
  }
  if (request.method === "DELETE" && Object.keys(request.bound).some((name) => name.startsWith("if-")))
    return refuse("bad_request", "A file cannot be deleted on a condition. Leave out the If- header.");
  const tags = [request.bound["if-match"], request.bound["if-none-match"]];
  if (!tags.every((list) => list === undefined || ETAGS.test(list)))
    return refuse("bad_request", "If-Match and If-None-Match take * or ETags in quotes.");
  return [scope];
}
