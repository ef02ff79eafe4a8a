import { describeRequest } from "../../kernel/describe.ts";
import type { UpstreamRequest } from "../../kernel/model/action/action.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { httpRequestFor } from "../../kernel/protocols/http/operation-request.ts";
import { operationRequest } from "../../kernel/protocols/mcp/request.ts";
import type { Values } from "./conversation.ts";
import type { Template } from "./template.ts";
import { asText } from "./values.ts";

function build({ upstream, operation, http }: Template, values: Values): UpstreamRequest | Refusal {
  if (!http) return operationRequest(upstream, operation.name.slice(upstream.name.length + 1), values);
  const path = Object.fromEntries(Object.entries(values.path).map(([name, value]) => [name, asText(value)]));
  return httpRequestFor(upstream, http, {
    ...values,
    path,
    method: http.route.method === "*" ? (path.method ?? "") : http.route.method,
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
