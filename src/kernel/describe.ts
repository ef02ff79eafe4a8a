import type { Call } from "./call.ts";
import type { CallerContext } from "./context.ts";
import { inactivity } from "./identify.ts";
import type { Description, UpstreamRequest } from "./model/action/action.ts";
import type { ReceiptDraft } from "./model/ledger/receipt.ts";
import { suggestName } from "./model/policy/nearest.ts";
import type { Policy } from "./model/policy/policy.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { quoted } from "./model/text.ts";
import { isMcp } from "./protocols/mcp/request.ts";
import { protocolOf } from "./protocols/protocol.ts";
import { refuseCall } from "./refusals.ts";
import { metered, workRefusal } from "./work-share.ts";
export interface DescribedCall {
  call: Call;
  upstream: Upstream;
  description: Description;
}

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
  return isRefusal(upstream) ? upstream : protocolOf(upstream).describe(policy, upstream, request);
}

/** Turns a call into the operations that rules speak of. A refusal comes back with its receipt. */
export async function describeCall(context: CallerContext, call: Call): Promise<DescribedCall | Refusal> {
  const { policy } = context.snapshot;
  const refused = (refusal: Refusal, facts?: Partial<ReceiptDraft>): Promise<Refusal> =>
    refuseCall(context, call, refusal, facts);
  const upstream =
    inactivity(context, context.clock.now()) ??
    workRefusal(context) ??
    findUpstream(policy, call.request.upstream);
  if (isRefusal(upstream)) return refused(upstream);
  const description = metered(context, () => protocolOf(upstream).describe(policy, upstream, call.request));
  if (isRefusal(description)) return refused(description);
  const { operation } = description.subjects[0];
  const changed =
    isMcp(upstream) && context.toolGuards.map((guard) => guard.refusalOf(context, operation)).find(isRefusal);
  if (changed) return refused(changed, { operation, request_digest: description.digest });
  return { call, upstream, description };
}
