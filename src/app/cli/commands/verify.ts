import type { Command } from "commander";
import type { VerifyFlags } from "../evidence/verify.ts";

export function addVerifyCommand(program: Command): void {
  program
    .command("verify <file>")
    .description("check an export, a proof or an attestation offline, and name the first bad entry")
    .requiredOption("--keys <jwks>", "a file with the gateway's public keys")
    .option("--since <file>", "an earlier export, proof or checkpoint that history must have grown from")
    .action(async (path: string, flags: VerifyFlags) =>
      (await import("../evidence/verify.ts")).verifyFile(path, flags),
    );
}
