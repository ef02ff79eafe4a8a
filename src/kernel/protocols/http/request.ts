import type { UpstreamRequest } from "../../model/action/action.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { withoutCredentials, withoutPairs } from "./agent-credentials.ts";
import { signsForAws, withoutAwsSigning } from "./aws.ts";
import { dialectOf } from "./dialect.ts";
import { sortHeaders } from "./headers.ts";
import { forwardedPath, type PathAndQuery } from "./path.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/** A request as an agent sent or proposed it. The path is the part below the upstream. */
export interface SentRequest extends PathAndQuery {
  method: string;
  headers: Headers;
  body: Uint8Array;
}

const OVERRIDES = ["x-http-method-override", "x-http-method", "x-method-override"];

/** A client that can only POST names its method in a header. The call is judged and sent as that method. */
function methodOf({ method, headers }: SentRequest): string | Refusal {
  const sent = method.toUpperCase();
  const [named = sent, other] = new Set(
    OVERRIDES.flatMap((name) => headers.get(name)?.trim().toUpperCase() ?? []),
  );
  return other || (named !== sent && sent !== "POST")
    ? refuse(
        "ambiguous_request",
        "The request names more than one method. Only a POST may be overridden, and by one header.",
      )
    : named;
}

/** `gh` takes any host but github.com for a GitHub Enterprise Server, whose API lies under /api. */
function unprefixed(upstream: Upstream, method: string, path: string): string {
  if (
    dialectOf(upstream) !== "github" ||
    !path.startsWith("/api/") ||
    upstream.routes.match(method, path.slice(1).split("/"))
  )
    return path;
  return path === "/api/graphql" ? "/graphql" : path.replace(/^\/api\/v3(?=\/|$)/, "");
}

/** The query in an upstream's own URL is always sent. A request may repeat it, and may not change it. */
export function withoutFixedQuery({ name, fixedQuery }: Upstream, query: string): string | Refusal {
  if (fixedQuery === "") return query;
  const fixed = [...new URLSearchParams(fixedQuery)];
  const fold = (key: string): string => key.replace(/\[.*/s, "").trim().toLowerCase();
  const clash = [...new URLSearchParams(query.replaceAll(";", "&"))].find(
    ([key, value]) =>
      fixed.some(([own]) => fold(own) === fold(key)) &&
      !fixed.some(([own, given]) => own === key && given === value),
  );
  if (clash)
    return refuse(
      "bad_request",
      `The query parameter ${quoted(clash[0])} is fixed by upstreams.${name}.url, and cannot be changed.`,
    );
  return withoutPairs(
    query,
    fixed.map(([key]) => key),
  );
}

/** Puts a request into the one form that is judged, digested, stored and forwarded. */
export function readRequest(upstream: Upstream, given: SentRequest): UpstreamRequest | Refusal {
  const sent = signsForAws(upstream) ? withoutAwsSigning(given) : given;
  if (isRefusal(sent)) return sent;
  const { body } = sent;
  const method = methodOf(sent);
  if (isRefusal(method)) return method;
  if (!METHODS.includes(method))
    return refuse("bad_request", `The method ${quoted(method)} is not forwarded.`);
  if (body.byteLength > 0 && (method === "GET" || method === "HEAD")) {
    return refuse("bad_request", `A ${method} request cannot have a body.`);
  }
  if (body.byteLength > upstream.settings.max_body) {
    return refuse("too_large", `The body is larger than the limit of ${upstream.settings.max_body} bytes.`);
  }
  const query = withoutFixedQuery(upstream, sent.query);
  if (isRefusal(query)) return query;
  const place = forwardedPath(upstream, { path: unprefixed(upstream, method, sent.path), query });
  if (isRefusal(place)) return place;
  const headers = sortHeaders(upstream, sent.headers);
  if (isRefusal(headers)) return headers;
  return withoutCredentials(upstream, { upstream: upstream.name, method, ...place, ...headers, body });
}
