import { loadPolicy } from "../core/policy/load.ts";
import type { Policy } from "../core/policy/policy.ts";
import { Failure } from "./failure.ts";
import { readText } from "./files.ts";

/** Reads and checks a policy file, and fails with every problem and its line. */
export function readPolicyFile(path: string): { text: string; policy: Policy } {
  const text = readText(path);
  const policy = loadPolicy(text);
  if (!Array.isArray(policy)) return { text, policy };
  const lines = policy.map(
    ({ line, column, message }) => `${path}: line ${line}, column ${column}: ${message}`,
  );
  throw new Failure(lines.join("\n"), 1, { ok: false, problems: policy });
}
