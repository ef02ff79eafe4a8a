import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import type { CliFeature } from "../../app/cli/features.ts";

export const oauthCli: CliFeature = {
  addCommands(program) {
    program
      .command("login [url]")
      .description("sign in through a browser, so that commands run as you for 12 hours")
      .helpGroup(HELP_GROUPS.access)
      .option("--no-browser", "only print the link")
      .action(async (url: string | undefined, flags: { browser: boolean }) =>
        (await import("./commands/login.ts")).logInCli(url, flags),
      );

    program
      .command("logout [url]")
      .description("end the key that login got, and forget it")
      .helpGroup(HELP_GROUPS.access)
      .action(async (url: string | undefined) => (await import("./commands/login.ts")).logOutCli(url));
  },
};
