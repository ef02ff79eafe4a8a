import type { Command } from "commander";
import { DEFAULT_DIR } from "../client.ts";
import type { DevFlags } from "../dev/serve.ts";
import type { CliFeature } from "../features.ts";
import { collect, wholeNumber } from "../options.ts";

// Both load the runtime only when they run, so that the other commands start quickly.
export function addDevCommands(program: Command, features: CliFeature[]): void {
  program
    .command("dev")
    .description("run the gateway on this machine; without --policy, with a sample to try")
    .option("--policy <file>", "activate this policy if it differs from the active one")
    .option("--dir <dir>", "where state and keys are kept", DEFAULT_DIR)
    .option("--host <address>", "the address to listen on; 0.0.0.0 is every one", "127.0.0.1")
    .option("--port <n>", "the port; 0 picks a free one", wholeNumber(0, 65_535), 8787)
    .option("--https", "take HTTPS on the same port, with a self-signed certificate")
    .option("--cert <file>", "take HTTPS with this certificate, in PEM")
    .option("--key <file>", "the certificate's private key")
    .option(
      "--service <binding=path>",
      "run another Worker, from its wrangler file or module; may be repeated",
      collect,
    )
    .option("--shards <n>", "how many shards new principals are spread over", wholeNumber(1, 1024), 4)
    .option("--quiet", "print no line for each decision")
    .action(async (flags: DevFlags) => (await import("../dev/serve.ts")).serveDev(flags, features));

  program
    .command("demo")
    .description("take the tour, against a real gateway started for it")
    .action(async () => (await import("../dev/demo.ts")).runDemo());
}
