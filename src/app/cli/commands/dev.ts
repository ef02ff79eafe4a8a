import type { Command } from "commander";
import { DEFAULT_DIR } from "../client.ts";
import type { DevFlags } from "../dev/serve.ts";
import type { CliFeature } from "../features.ts";
import { wholeNumber } from "../options.ts";

// Both load the runtime only when they run, so that the other commands start quickly.
export function addDevCommands(program: Command, features: CliFeature[]): void {
  program
    .command("dev")
    .description("run the gateway on this machine; without --policy, with a sample to try")
    .option("--policy <file>", "activate this policy if it differs from the active one")
    .option("--dir <dir>", "where state and keys are kept", DEFAULT_DIR)
    .option("--port <n>", "the port on 127.0.0.1; 0 picks a free one", wholeNumber(0, 65_535), 8787)
    .option("--shards <n>", "how many shards new principals are spread over", wholeNumber(1, 1024), 4)
    .option("--quiet", "print no line for each decision")
    .action(async (flags: DevFlags) => (await import("../dev/serve.ts")).serveDev(flags, features));

  program
    .command("demo")
    .description("take the tour, against a real gateway started for it")
    .action(async () => (await import("../dev/demo.ts")).runDemo());
}
