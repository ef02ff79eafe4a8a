import { type Command, InvalidArgumentError, Option } from "commander";
import { PRINCIPAL_ID } from "../../../kernel/model/principal.ts";
import type { DeployFlags } from "../deploy/deploy.ts";
import { init } from "../deploy/init.ts";
import type { CliFeature } from "../features.ts";
import { FIRST_ADMIN } from "../secrets.ts";

function matching(pattern: RegExp, rule: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text)) return text;
    throw new InvalidArgumentError(`It must be ${rule}.`);
  };
}

export function addDeployCommands(program: Command, features: CliFeature[]): void {
  program
    .command("init")
    .description("write a policy, a wrangler.toml and a .dev.vars to start from")
    .option(
      "--name <name>",
      "of the gateway, its Worker, database and bucket",
      matching(/^[a-z][a-z0-9-]{1,50}[a-z0-9]$/, "3 to 52 small letters, digits and -"),
      "countersign",
    )
    .action(init);

  program
    .command("deploy")
    .description("create or update the gateway on Cloudflare; it is safe to run again")
    .option("--dry-run", "build it and say what would be done, offline")
    .addOption(
      new Option(
        "--env <name>",
        "a gateway apart, such as staging, with its own Worker, database, bucket and keys",
      )
        .argParser(matching(/^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$/, "up to 30 small letters, digits and -"))
        // Wrangler reads it too, and must not be sent to another environment than the one that was checked.
        .env("CLOUDFLARE_ENV"),
    )
    .option("--recover", "give the admin a new key and sign-in link")
    .option(
      "--admin <id>",
      "the admin who gets them",
      matching(PRINCIPAL_ID, "letters, digits and _ . @ + -"),
      FIRST_ADMIN,
    )
    .option(
      "--url <url>",
      "the gateway's address, if not the one that wrangler reports",
      matching(/^(https:\/\/|http:\/\/127\.0\.0\.1:)\S+$/, "an https:// address"),
    )
    .action(async (flags: DeployFlags) => (await import("../deploy/deploy.ts")).deploy(flags, features));
}
