import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";
import { featureExports } from "./features.ts";

/** The keys that the features add to a policy, so that a command reads a file as the gateway does. */
export const policyKeys: PolicyKeys[] = await featureExports<PolicyKeys>(
  "policy-keys",
  (name) => import(`../../features/${name}/policy-keys.ts`),
);
