import type { Feature } from "../../kernel/feature.ts";
import { workloadAuthenticator } from "./authenticator.ts";
import { workloadKeys } from "./policy-keys.ts";

/** A CI job or a pod calls with the JWT that its platform gives it, and stores no key. */
export const workloadsFeature: Feature = { policyKeys: workloadKeys, authenticator: workloadAuthenticator };
