import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import { addAllCommands } from "./commands/index.ts";
import { Failure } from "./failure.ts";
import { type CliFeature, featureExports } from "./features.ts";
import { PACKAGE_ROOT } from "./files.ts";
import { jsonText, output, plain } from "./output.ts";

const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8"));

const program = new Command("countersign")
  .description("An enforcement point for AI agents' tool calls.")
  .version(version)
  .option("--json", "print JSON")
  .on("option:json", () => {
    output.json = true;
  })
  .configureHelp({ showGlobalOptions: true })
  .exitOverride()
  .addHelpText(
    "after",
    `
Commands reach the gateway that COUNTERSIGN_URL and COUNTERSIGN_KEY name, else the
one that "countersign dev" runs in this folder (or in COUNTERSIGN_DIR), as its admin,
else the one that you last signed in to with "countersign login".
Earlier spellings, such as "kills" and "verify", still work.
Exit codes: 0 fine, 1 refused or a check failed, 2 wrong use.`,
  );
addAllCommands(
  program,
  await featureExports<CliFeature>("cli", (name) => import(`../../features/${name}/cli.ts`)),
);

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", () => process.exit());

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof Failure) {
    if (output.json) console.log(jsonText(error.json));
    else console.error(plain(error.message));
    process.exitCode = error.exitCode;
  } else throw error;
}
