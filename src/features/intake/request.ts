import { describeRequest } from "../../kernel/describe.ts";
import type { UpstreamRequest } from "../../kernel/model/action/action.ts";
import { encodeForm } from "../../kernel/model/action/encode-form.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { Route } from "../../kernel/model/policy/routes.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { readRequest } from "../../kernel/protocols/http/request.ts";
import { operationRequest } from "../../kernel/protocols/mcp/request.ts";
import type { Values } from "./conversation.ts";
import type { Template } from "./template.ts";
import { asText } from "./values.ts";

const CONTENT_TYPES = { json: "application/json", form: "application/x-www-form-urlencoded" };

/** A value stays within its segment. Only `{name*}` takes several. */
function pathOf({ segments }: Route<unknown>, values: JsonObject): string {
  const filled = segments.map(({ literals, names, rest }) => {
    const texts = names.map((name) => asText(values[name] ?? ""));
    const escaped = texts.map((text) => (rest ? text.split("/") : [text]).map(encodeURIComponent).join("/"));
    return String.raw({ raw: literals }, ...escaped);
  });
  return `/${filled.join("/")}`;
}

function build({ upstream, operation, http }: Template, values: Values): UpstreamRequest | Refusal {
  if (!http) return operationRequest(upstream, operation.name.slice(upstream.name.length + 1), values);
  const { route, encoding } = http;
  const method = route.method === "*" ? asText(values.path.method ?? "") : route.method;
  const hasBody = Object.keys(values.body).length > 0 || ["POST", "PUT", "PATCH"].includes(method);
  const body = encoding === "form" ? encodeForm(values.body) : JSON.stringify(values.body);
  return readRequest(upstream, {
    method,
    path: pathOf(route, values.path),
    query: encodeForm(values.query),
    headers: new Headers(hasBody ? { "content-type": CONTENT_TYPES[encoding] } : {}),
    body: new TextEncoder().encode(hasBody ? body : ""),
  });
}

/** The concrete request, provided that the gateway reads it as the operation and the path values that were meant. */
export async function requestFor(
  policy: Policy,
  template: Template,
  values: Values,
): Promise<UpstreamRequest | Refusal> {
  const request = build(template, values);
  if (isRefusal(request)) return request;
  const description = await describeRequest(policy, request);
  if (isRefusal(description)) return description;
  const [{ operation }] = description.subjects;
  const meant = template.operation.name;
  if (operation !== meant)
    return refuse(
      "bad_request",
      `With these path values the request would be ${operation}, and not ${meant}.`,
    );
  const moved = Object.entries(template.http ? description.parameters.path : {}).find(
    ([name, value]) => asText(value) !== asText(values.path[name] ?? ""),
  );
  return moved
    ? refuse("ambiguous_request", `The path would be read with another value for "${moved[0]}".`)
    : request;
}
