import type { Feature } from "../../kernel/feature.ts";
import { settingsOf } from "../../kernel/model/policy/keys.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import type { Admission } from "../../kernel/shard/admission.ts";
import type { LeasedShard } from "../../kernel/shard/scope.ts";
import { workloadAuthenticator } from "./authenticator.ts";
import { workloadKeys } from "./policy-keys.ts";

/** A workload has no key to revoke, so its run on approval lasts as long as an entry names its agent. */
function checkWorkloadRun({ snapshot }: LeasedShard, { byGateway, keyId, call }: Admission): Refusal | null {
  if (!byGateway || keyId !== null) return null;
  return settingsOf(snapshot.policy, workloadKeys).workloads.some(({ agent }) => agent === call.agent)
    ? null
    : refuse("forbidden", "The policy's workloads no longer name its agent.");
}

/** A CI job or a pod calls with the JWT that its platform gives it, and stores no key. */
export const workloadsFeature: Feature = {
  policyKeys: workloadKeys,
  shard: () => ({ checkGrant: checkWorkloadRun }),
  authenticator: workloadAuthenticator,
};
