import type { UpstreamRequest } from "../../model/action/action.ts";
import { encodeForm } from "../../model/action/encode-form.ts";
import type { JsonObject } from "../../model/json/value.ts";
import type { Route } from "../../model/policy/routes.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import type { Refusal } from "../../model/refusal.ts";
import { readRequest } from "./request.ts";

const CONTENT_TYPES = { json: "application/json", form: "application/x-www-form-urlencoded" };

/** A value stays within its segment. Only `{name*}` takes several. */
function pathOf({ segments }: Route<unknown>, values: Record<string, string>): string {
  const filled = segments.map(({ literals, names, rest }) => {
    const escaped = names.map((name) =>
      (rest ? (values[name] ?? "").split("/") : [values[name] ?? ""]).map(encodeURIComponent).join("/"),
    );
    return String.raw({ raw: literals }, ...escaped);
  });
  return `/${filled.join("/")}`;
}

export interface OperationValues {
  method: string;
  path: Record<string, string>;
  /** Text is a query that is encoded already. */
  query: JsonObject | string;
  body: JsonObject;
  headers?: Record<string, string>;
}

/** The request for an HTTP operation. Check that it is read as that operation, since a path's values could lead to another. */
export function httpRequestFor(
  upstream: Upstream,
  { route, encoding }: { route: Route<unknown>; encoding: "json" | "form" },
  values: OperationValues,
): UpstreamRequest | Refusal {
  const { method } = values;
  const hasBody = Object.keys(values.body).length > 0 || ["POST", "PUT", "PATCH"].includes(method);
  const body = encoding === "form" ? encodeForm(values.body) : JSON.stringify(values.body);
  return readRequest(upstream, {
    method,
    path: pathOf(route, values.path),
    query: typeof values.query === "string" ? values.query : encodeForm(values.query),
    headers: new Headers({ ...values.headers, ...(hasBody && { "content-type": CONTENT_TYPES[encoding] }) }),
    body: new TextEncoder().encode(hasBody ? body : ""),
  });
}
