import type { UpstreamRequest } from "../../model/action/action.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { withoutCredentials } from "./agent-credentials.ts";
import { sortHeaders } from "./headers.ts";
import { forwardedPath, type PathAndQuery } from "./path.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/** A request as an agent sent or proposed it. The path is the part below the upstream. */
export interface SentRequest extends PathAndQuery {
  method: string;
  headers: Headers;
  body: Uint8Array;
}

/** Puts a request into the one form that is judged, digested, stored and forwarded. */
export function readRequest(upstream: Upstream, sent: SentRequest): UpstreamRequest | Refusal {
  const { body } = sent;
  const method = sent.method.toUpperCase();
  if (!METHODS.includes(method))
    return refuse("bad_request", `The method ${quoted(method)} is not forwarded.`);
  if (body.byteLength > 0 && (method === "GET" || method === "HEAD")) {
    return refuse("bad_request", `A ${method} request cannot have a body.`);
  }
  if (body.byteLength > upstream.settings.max_body) {
    return refuse("too_large", `The body is larger than the limit of ${upstream.settings.max_body} bytes.`);
  }
  const place = forwardedPath(upstream, sent);
  if (isRefusal(place)) return place;
  const headers = sortHeaders(upstream, sent.headers);
  if (isRefusal(headers)) return headers;
  return withoutCredentials(upstream, { upstream: upstream.name, method, ...place, ...headers, body });
}
