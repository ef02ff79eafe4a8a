import type { Description, UpstreamRequest } from "../model/action/action.ts";
import { suggestName } from "../model/policy/nearest.ts";
import type { Policy } from "../model/policy/policy.ts";
import type { Upstream } from "../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { quoted } from "../model/text.ts";
import { describeHttp } from "./http/describe.ts";
import { describeMcp } from "./mcp/describe.ts";

export function findUpstream({ upstreams }: Policy, name: string): Upstream | Refusal {
  const hint = (): string => suggestName(name.slice(0, 64), upstreams.keys());
  return (
    upstreams.get(name) ?? refuse("policy_blocked", `The policy has no upstream ${quoted(name)}.${hint()}`)
  );
}

/** Reads a request, new or stored, as a policy sees it. The same request always gives the same description. */
export async function describeRequest(
  policy: Policy,
  request: UpstreamRequest,
): Promise<Description | Refusal> {
  const upstream = findUpstream(policy, request.upstream);
  if (isRefusal(upstream)) return upstream;
  return (upstream.settings.protocol === "mcp" ? describeMcp : describeHttp)(policy, upstream, request);
}
