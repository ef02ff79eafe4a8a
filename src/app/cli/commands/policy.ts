import type { Command } from "commander";
import type { PolicyVersion } from "../../../kernel/control/policy-versions.ts";
import { showList } from "../client.ts";
import { collect, type Paging, wholeNumber, withPaging } from "../options.ts";
import type { Columns } from "../output.ts";
import type { ExplainFlags } from "../policy/explain.ts";
import type { CandidateFlags } from "../policy/versions.ts";

const COLUMNS: Columns<PolicyVersion> = {
  VERSION: ({ version }) => version,
  ACTIVATED: ({ activated_at }) => activated_at,
  BY: ({ activated_by }) => activated_by,
  HASH: ({ hash }) => hash,
};

const versionNumber = wholeNumber(1, 1_000_000_000);

export function withCandidate(command: Command): Command {
  return command
    .argument("[file]", "a policy file")
    .option("--change <id>", "or a change that waits for another admin")
    .option("--revision <version>", "or an earlier version", versionNumber);
}

function addFileCommands(policy: Command): void {
  policy
    .command("check <file>")
    .description("find errors and likely mistakes; needs no gateway")
    .option("--strict", "fail on warnings too")
    .action(async (file: string, flags: { strict?: boolean }) =>
      (await import("../policy/check.ts")).checkPolicy(file, flags),
    );

  policy
    .command("test")
    .description("run cases against a policy file; needs no gateway")
    .argument("[file]", "the policy", "policy.yaml")
    .argument("[cases...]", "the test files (default: policy.test.yaml for policy.yaml)")
    .action(async (file: string, cases: string[]) =>
      (await import("../policy/test.ts")).testPolicy(file, cases),
    );

  policy
    .command("explain <file> <upstream> <method-or-tool> [path]")
    .description("show what each rule and the risk make of one request; needs no gateway")
    .option(
      "-d, --data <body>",
      "the body or the tool's arguments, or @FILE; JSON unless a Content-Type is given",
    )
    .option("-H, --header <header>", 'a header, as "Name: value"', collect)
    .option("--agent <id>", "the agent's id")
    .option("--role <role>", "one of the agent's roles", collect)
    .option("--count <n>", "how many times it would run", wholeNumber(1, 10_000))
    .option("--now <time>", "the time, such as 2026-01-31T09:00:00Z")
    .option("--facts <json>", 'what the look-ups answer, as {"charge":{"amount":900}}, or @FILE')
    .option("--session <json>", "the session's context, or @FILE")
    .option("--memory <json>", 'what has been remembered, as {"emails":["a@example.com"]}, or @FILE')
    .option(
      "--spent <json>",
      'count budgets, from this spending: {"daily":{"calls":2,"amount":900}}, or @FILE',
    )
    .action(
      async (file: string, upstream: string, word: string, path: string | undefined, flags: ExplainFlags) =>
        (await import("../policy/explain.ts")).explainRequest(file, [upstream, word, path], flags),
    );

  policy
    .command("schema")
    .description("print the JSON Schema of a policy file, for editors")
    .option("--tests", "that of a test file instead")
    .action(async (flags: { tests?: boolean }) => (await import("../policy/check.ts")).printSchema(flags));
}

function addVersionCommands(policy: Command): void {
  policy
    .command("show")
    .description("print the active policy")
    .argument("[version]", "or this version", versionNumber)
    .action(async (version: number | undefined) =>
      (await import("../policy/versions.ts")).showPolicy(version),
    );

  withCandidate(policy.command("diff").description("compare a candidate with the active policy")).action(
    async (file: string | undefined, flags: CandidateFlags) =>
      (await import("../policy/versions.ts")).showDiff(file, flags),
  );

  policy
    .command("apply <file>")
    .description("check a policy file, show its diff, and make it the active one")
    .option("-y, --yes", "do not ask")
    .action(async (file: string, flags: { yes?: boolean }) =>
      (await import("../policy/versions.ts")).applyPolicy(file, flags),
    );

  withPaging(policy.command("history").description("list the versions, newest first")).action(
    (paging: Paging) => showList("/policy/versions", COLUMNS, "No policy has been applied yet.", paging),
  );

  policy
    .command("rollback")
    .description("apply an earlier version again, as a new one")
    .argument("[version]", "default: the one before the active one", versionNumber)
    .option("-y, --yes", "do not ask")
    .action(async (version: number | undefined, flags: { yes?: boolean }) =>
      (await import("../policy/versions.ts")).rollBack(version, flags),
    );
}

export function addPolicyCommands(program: Command): void {
  const policy = program.command("policy").description("check, test, replay and replace the policy");
  addFileCommands(policy);
  addVersionCommands(policy);
}
