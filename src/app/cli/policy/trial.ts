import { describeRequest, findUpstream } from "../../../kernel/describe.ts";
import type { Description, UpstreamRequest } from "../../../kernel/model/action/action.ts";
import { encodeForm } from "../../../kernel/model/action/encode-form.ts";
import { type Decision, decide } from "../../../kernel/model/policy/decide.ts";
import type { Occasion } from "../../../kernel/model/policy/judge.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { readRequest } from "../../../kernel/protocols/http/request.ts";
import { operationRequest } from "../../../kernel/protocols/mcp/request.ts";
import type { Trial } from "./cases.ts";

export interface Tried {
  description: Description;
  occasion: Occasion;
  decision: Decision;
}

function requestOf(policy: Policy, request: Trial["request"]): UpstreamRequest | Refusal {
  const upstream = findUpstream(policy, request.upstream);
  if (isRefusal(upstream)) return upstream;
  const { method = "", body = "", form, tool } = request;
  const isMcp = upstream.settings.protocol === "mcp";
  if (isMcp !== (tool !== undefined))
    return refuse("bad_request", `${upstream.name} takes ${isMcp ? "a tool" : "a method and a path"}.`);
  if (tool !== undefined) return operationRequest(upstream, tool, { body: request.arguments ?? {} });
  const [path = "", query = request.query ?? ""] = (request.path ?? "").split(/\?(.*)/s);
  const text = form ? encodeForm(form) : typeof body === "string" ? body : JSON.stringify(body);
  const headers = new Headers(request.headers);
  if (text !== "" && !headers.has("content-type"))
    headers.set("content-type", form ? "application/x-www-form-urlencoded" : "application/json");
  const bytes = new TextEncoder().encode(text);
  return readRequest(upstream, { method, path, query: query.replace(/^\?/, ""), headers, body: bytes });
}

/** Reads and judges a request with the gateway's own code. Budgets, kills and approvals need a gateway. */
export async function tryRequest(policy: Policy, trial: Trial): Promise<Tried | Refusal> {
  const request = requestOf(policy, trial.request);
  if (isRefusal(request)) return request;
  const description = await describeRequest(policy, request);
  if (isRefusal(description)) return description;
  const now = trial.now ? Date.parse(trial.now) : Date.now();
  const occasion = { agent: trial.agent, count: trial.execution_count, now };
  return {
    description,
    occasion,
    decision: decide(policy, request.upstream, description.subjects, occasion),
  };
}
