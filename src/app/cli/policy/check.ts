import { counted } from "../../../kernel/model/plural.ts";
import { editorSchema, policyJsonSchema } from "../../../kernel/model/policy/json-schema.ts";
import { approverSums } from "../../../kernel/model/policy/people.ts";
import { policyWarnings } from "../../../kernel/model/policy/warnings.ts";
import { formatProblem, type Problem } from "../../../kernel/model/policy/yaml-file.ts";
import { jsonText, show } from "../output.ts";
import { policyKeys, readPolicyFile } from "../policy-file.ts";
import { casesSchema } from "./cases.ts";

export function remarkLines(source: string, kind: "warning" | "note", remarks: Problem[]): string[] {
  return remarks.map((remark) => `${source}: ${kind}: ${formatProblem(remark)}`);
}

export function checkPolicy(path: string, { strict = false }: { strict?: boolean }): void {
  const { text, policy } = readPolicyFile(path);
  const warnings = policyWarnings(text, policy);
  const notes = approverSums(text, policy);
  const ok = !strict || warnings.length === 0;
  const sizes = [
    counted(policy.operations.length, "operation"),
    counted(policy.rules.length, "rule"),
    counted(warnings.length, "warning"),
  ];
  show({ ok, hash: policy.hash, problems: [], warnings, notes }, () =>
    [
      ...remarkLines(path, "warning", warnings),
      ...remarkLines(path, "note", notes),
      `${path} loads: ${sizes.join(", ")}.`,
    ].join("\n"),
  );
  if (!ok) process.exitCode = 1;
}

export function printSchema({ tests = false }: { tests?: boolean }): void {
  console.log(
    jsonText(tests ? editorSchema(casesSchema, "Countersign policy tests") : policyJsonSchema(policyKeys)),
  );
}
