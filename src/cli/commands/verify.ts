import { open } from "node:fs/promises";
import type { Command } from "commander";
import { verifyExport } from "../../core/ledger/verify.ts";
import { errorMessage } from "../../core/text.ts";
import { jwksSchema, trustKeys } from "../../core/token/signing.ts";
import { Failure, wrongUse } from "../failure.ts";
import { readJsonFile } from "../files.ts";
import { show } from "../output.ts";

export function addVerifyCommand(program: Command): void {
  program
    .command("verify <file>")
    .description("check an export offline, and name the first bad entry")
    .requiredOption("--keys <jwks>", "a file with the gateway's public keys")
    .action(async (path: string, flags: { keys: string }) => {
      const keys = trustKeys(readJsonFile(flags.keys, jwksSchema, "a JWKS of Ed25519 keys"));
      const file = await open(path).catch((error) => {
        throw wrongUse(`Cannot read ${path}: ${errorMessage(error)}`);
      });
      const verdict = await verifyExport(file.readLines(), keys).finally(() => file.close());
      if (!verdict.ok) {
        const entry = verdict.ledger === null ? "" : `, entry ${verdict.index} of ${verdict.ledger}`;
        throw new Failure(`FAILED at line ${verdict.line}${entry}: ${verdict.problem}`, 1, verdict);
      }
      show(
        verdict,
        () =>
          `OK: ${verdict.entries} entries in ${verdict.ledgers.length} ledgers are signed, linked and complete.`,
      );
    });
}
