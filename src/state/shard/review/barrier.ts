import { type Refusal, refuse } from "../../../core/refusal.ts";
import type { Admission } from "../admission.ts";
import type { Grant } from "../grants.ts";
import type { Gated } from "../scope.ts";

/** What stops a call that has its grant, when a rule asks for monitoring or reviewers. */
export function reviewBarrier(_shard: Gated, { decision }: Admission, _grant: Grant): Refusal | null {
  if (decision.monitorEvery !== null) return refuse("monitor_stale", "No heartbeat is known for this agent.");
  return decision.reviewers > 0 ? refuse("policy_blocked", "No reviewer supports this action.") : null;
}
