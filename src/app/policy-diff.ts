import { diffPolicies, type PolicyDiff } from "../kernel/model/policy/diff.ts";
import type { PolicyKeys } from "../kernel/model/policy/keys.ts";
import { loadPolicy } from "../kernel/model/policy/load.ts";
import type { Policy } from "../kernel/model/policy/policy.ts";

declare module "../kernel/model/policy/keys.ts" {
  interface PolicyKeys {
    /** What a change of policy does to the state that the feature has kept so far. */
    changeNotes?(before: Policy, after: Policy): string[];
  }
}

/** The kernel's diff, with the features' notes after its own. */
export function diffWithNotes(before: string, after: string, features: PolicyKeys[]): PolicyDiff {
  const diff = diffPolicies(before, after, features);
  const [old, now] = [loadPolicy(before, features), loadPolicy(after, features)];
  if (Array.isArray(old) || Array.isArray(now)) return diff;
  const notes = features.flatMap(({ changeNotes }) => changeNotes?.(old, now) ?? []);
  return { ...diff, notes: [...diff.notes, ...notes] };
}
