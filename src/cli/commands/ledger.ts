import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { errorMessage } from "../../core/text.ts";
import { connect } from "../client.ts";
import { Failure } from "../failure.ts";
import { jsonText, show } from "../output.ts";

export function addLedgerCommands(program: Command): void {
  const ledger = program.command("ledger").description("export the ledgers and the keys that verify them");

  ledger
    .command("export")
    .description("write every ledger as JSON Lines")
    .option("-o, --out <file>", "where to (default: standard output)")
    .action(async ({ out }: { out?: string }) => {
      const { body } = await connect().fetch("/gate/v1/ledger/export");
      await pipeline(body ?? [], out ? createWriteStream(out) : process.stdout).catch((error) => {
        throw new Failure(`The export is incomplete: ${errorMessage(error)}`);
      });
      if (out) show({ file: out }, () => `Wrote ${out}.`);
    });

  ledger
    .command("keys")
    .description("print the gateway's public keys, as a JWKS")
    .action(async () =>
      console.log(jsonText(await (await connect().fetch("/.well-known/jwks.json")).json())),
    );
}
