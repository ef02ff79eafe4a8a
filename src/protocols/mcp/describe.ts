import type { Description, UpstreamRequest } from "../../core/action/action.ts";
import type { Policy } from "../../core/policy/policy.ts";
import type { Upstream } from "../../core/policy/upstream.ts";
import { type Refusal, refuse } from "../../core/refusal.ts";

export function describeMcp(
  _policy: Policy,
  _upstream: Upstream,
  _request: UpstreamRequest,
): Description | Refusal {
  return refuse("policy_blocked", "MCP calls are not forwarded.");
}
