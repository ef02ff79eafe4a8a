import { writeFile } from "node:fs/promises";
import { Argument, type Command, InvalidArgumentError } from "commander";
import { errorMessage } from "../../../kernel/model/text.ts";
import { DAY, parseDuration, SECOND } from "../../../kernel/model/time.ts";
import { connect, DEFAULT_DIR, route, withQuery } from "../client.ts";
import type { SecretFlags } from "../evidence/rotation.ts";
import type { WitnessFlags } from "../evidence/witness.ts";
import { wrongUse } from "../failure.ts";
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
  show({ file }, () => `Wrote ${file}. To check it: countersign verify ${file} --keys JWKS`);
}

function withDestination(command: Command): Command {
  return command
    .option("--dir <dir>", "the local gateway's folder", process.env.COUNTERSIGN_DIR || DEFAULT_DIR)
    .option("--print", "for a deployed gateway: print the changes, to be piped into `wrangler secret bulk`");
}

export function addEvidenceCommands(program: Command): void {
  program
    .command("prove <receipt>")
    .description("write one file that shows offline that a receipt is in the ledger")
    .option("-o, --out <file>", "where to; - is standard output (default: RECEIPT.tlog-proof)")
    .option("--no-action", "leave out the action and its parameters")
    .action(prove);

  program
    .command("witness")
    .description("keep the ledgers' checkpoints, and exit 1 on a fork, a rollback or a vanished ledger")
    .requiredOption("--keys <jwks>", "a file with the gateway's public keys")
    .option("--state <file>", "where checkpoints and evidence are kept", "witness.json")
    .option("--every <time>", "keep running, and look this often", interval)
    .option("--accept <ledger>", "go on from the history that a finding disputes (repeatable)", collect)
    .action(async (flags: WitnessFlags) => (await import("../evidence/witness.ts")).witness(flags));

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
