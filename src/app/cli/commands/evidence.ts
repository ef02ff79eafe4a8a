import { writeFile } from "node:fs/promises";
import { type Command, InvalidArgumentError } from "commander";
import { errorMessage } from "../../../kernel/model/text.ts";
import { DAY, parseDuration, SECOND } from "../../../kernel/model/time.ts";
import { connect, route, withQuery } from "../client.ts";
import { addMovedCommand } from "../command-tree.ts";
import type { VerifyFlags } from "../evidence/verify.ts";
import type { WitnessFlags } from "../evidence/witness.ts";
import { wrongUse } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { collect } from "../options.ts";
import { show } from "../output.ts";

function interval(text: string): number {
  const milliseconds = parseDuration(text) ?? 0;
  if (milliseconds >= SECOND && milliseconds <= DAY) return milliseconds;
  throw new InvalidArgumentError("It must be a time from 1s to 24h, such as 5m.");
}

async function prove(id: string, { out, action }: { out?: string; action: boolean }): Promise<void> {
  const reply = await connect().fetch(withQuery(route`/gate/v1/receipts/${id}/proof`, { action }));
  const [proof, file] = [await reply.text(), out ?? `${id}.tlog-proof`];
  if (file === "-") return void process.stdout.write(proof);
  await writeFile(file, proof).catch((error) => {
    throw wrongUse(`Cannot write ${file}: ${errorMessage(error)}`);
  });
  show({ file }, () => `Wrote ${file}. To check it: countersign ledger verify ${file} --keys JWKS`);
}

export function addEvidenceCommands(program: Command, features: CliFeature[]): void {
  addMovedCommand(program, "ledger", "verify <file>", (command) =>
    command
      .description("check an export, a proof or an attestation offline, and name the first bad entry")
      .requiredOption("--keys <jwks>", "a file with the gateway's public keys")
      .option("--since <file>", "an earlier export, proof or checkpoint that history must have grown from")
      .action(async (path: string, flags: VerifyFlags) =>
        (await import("../evidence/verify.ts")).verifyFile(path, flags, features),
      ),
  );

  addMovedCommand(program, "ledger", "prove <receipt>", (command) =>
    command
      .description("write one file that shows offline that a receipt is in the ledger")
      .option("-o, --out <file>", "where to; - is standard output (default: RECEIPT.tlog-proof)")
      .option("--no-action", "leave out the action and its parameters")
      .action(prove),
  );

  addMovedCommand(program, "ledger", "witness", (command) =>
    command
      .description("keep the ledgers' checkpoints, and exit 1 on a fork, a rollback or a vanished ledger")
      .requiredOption("--keys <jwks>", "a file with the gateway's public keys")
      .option("--state <file>", "where checkpoints and evidence are kept", "witness.json")
      .option("--every <time>", "keep running, and look this often", interval)
      .option("--accept <ledger>", "go on from the history that a finding disputes (repeatable)", collect)
      .action(async (flags: WitnessFlags) => (await import("../evidence/witness.ts")).witness(flags)),
  );
}
