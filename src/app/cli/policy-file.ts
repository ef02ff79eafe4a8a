import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";
import { loadPolicy } from "../../kernel/model/policy/load.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { formatProblem, type Problem } from "../../kernel/model/policy/yaml-file.ts";
import { Failure } from "./failure.ts";
import { featureExports } from "./features.ts";
import { readText } from "./files.ts";

/** The keys that the features add to a policy, so that a command reads a file as the gateway does. */
export const policyKeys: PolicyKeys[] = await featureExports<PolicyKeys>(
  "policy-keys",
  (name) => import(`../../features/${name}/policy-keys.ts`),
);

export function problemsFailure(path: string, problems: Problem[]): Failure {
  const lines = problems.map((problem) => `${path}: ${formatProblem(problem)}`);
  return new Failure(lines.join("\n"), 1, { ok: false, problems });
}

/** Reads and checks a policy file, and fails with every problem and its line. */
export function readPolicyFile(path: string): { text: string; policy: Policy } {
  const text = readText(path);
  const policy = loadPolicy(text, policyKeys);
  if (Array.isArray(policy)) throw problemsFailure(path, policy);
  return { text, policy };
}
