import { Argument, type Command } from "commander";
import { DEFAULT_DIR } from "../client.ts";
import type { SecretFlags } from "../evidence/rotation.ts";

function withDestination(command: Command): Command {
  return command
    .option("--dir <dir>", "the local gateway's folder", process.env.COUNTERSIGN_DIR || DEFAULT_DIR)
    .option("--print", "for a deployed gateway: print the changes, to be piped into `wrangler secret bulk`");
}

export function addSecretCommands(program: Command): void {
  const secrets = program.command("secrets").description("rotate the gateway's own keys");

  withDestination(secrets.command("rotate"))
    .addArgument(
      new Argument("<key>", "signs receipts and tokens, or authenticates API keys").choices([
        "signing",
        "mac",
      ]),
    )
    .description("make a new key; what the old one made stays valid")
    .action(async (key: string, flags: SecretFlags) => {
      const { rotateMacKey, rotateSigningKey } = await import("../evidence/rotation.ts");
      await (key === "mac" ? rotateMacKey : rotateSigningKey)(flags);
    });

  withDestination(secrets.command("retire-mac"))
    .description("delete every MAC key but the newest")
    .option("--force", "even if API keys stop working")
    .action(async (flags: SecretFlags) => (await import("../evidence/rotation.ts")).retireMacKeys(flags));
}
