import { commandNamed } from "../../app/cli/command-tree.ts";
import { withCandidate } from "../../app/cli/commands/policy.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { parseMoment, wholeNumber } from "../../app/cli/options.ts";
import type { ReplayFlags, SuggestFlags } from "./commands/replay.ts";

export const replayCli: CliFeature = {
  addCommands(program) {
    const policy = commandNamed(program, "policy");

    withCandidate(
      policy.command("replay").description("judge the recorded calls under a candidate; sends nothing"),
    )
      .option("--since <when>", "only calls since a time, a day in UTC or an age such as 7d", parseMoment)
      .option("--fail-on-change", "exit with 1 if any decision would change")
      .action(async (file: string | undefined, flags: ReplayFlags) =>
        (await import("./commands/replay.ts")).replayPolicy(file, flags),
      );

    policy
      .command("suggest")
      .description("draft rules from the ledger; changes nothing")
      .option("--since <when>", "only calls since a time, a day in UTC or an age such as 7d", parseMoment)
      .option(
        "--min <n>",
        "how many similar votes or refusals lead to a suggestion",
        wholeNumber(1, 100_000),
        5,
      )
      .option("-o, --out <file>", "write the active policy with the drafts in it to a new file")
      .action(async (flags: SuggestFlags) => (await import("./commands/replay.ts")).suggestRules(flags));
  },
};
