import { type Command, Option } from "commander";
import type { LedgerStatus } from "../../api/endpoints/ledger.ts";
import { connect } from "../client.ts";
import type { ExportFlags } from "../evidence/export.ts";
import type { TailFlags } from "../evidence/tail.ts";
import { Failure } from "../failure.ts";
import { parseMoment } from "../options.ts";
import { type Columns, confirm, jsonText, show, table } from "../output.ts";

const COLUMNS: Columns<LedgerStatus["shards"][number]> = {
  LEDGER: ({ ledger }) => ledger,
  ENTRIES: ({ entries }) => entries,
  CHECKPOINTED: ({ checkpointed }) => checkpointed,
  ARCHIVED: ({ archived }) => archived,
  SIZE: ({ bytes, fullness }) => `${(bytes / 1e6).toFixed(1)} MB (${Math.floor(fullness * 100)}%)`,
};

function addReadingCommands(ledger: Command): void {
  ledger
    .command("export")
    .description("write every ledger; only JSON Lines can be verified")
    .option("-o, --out <file>", "where to (default: standard output)")
    .addOption(new Option("--format <format>", "how").choices(["jsonl", "csv", "ocsf"]).default("jsonl"))
    .option("--since <time>", "entries from a time, a day in UTC or an age such as 30d", parseMoment)
    .option("--until <time>", "the same; entries before it", parseMoment)
    .option("--actions", "add the actions that are still kept; in CSV and OCSF, their targets")
    .option("--policies", "add the policies that the receipts refer to")
    .action(async (flags: ExportFlags) => (await import("../evidence/export.ts")).exportLedger(flags));

  ledger
    .command("tail")
    .description("follow new entries")
    .addOption(
      new Option("--format <format>", "how (default: text)").choices(["text", "jsonl", "csv", "ocsf"]),
    )
    .option("--cursor <cursor>", "go on from here")
    .option("--cursor-file <file>", "keep the cursor here, and go on from it")
    .option("--from-start", "without a cursor, begin at the first entry and not after the last")
    .option("--once", "stop at the present end")
    .action(async (flags: TailFlags) => (await import("../evidence/tail.ts")).tailLedger(flags));

  ledger
    .command("keys")
    .description("print the gateway's public keys, as a JWKS")
    .action(async () => console.log(jsonText(await connect().jwks())));
}

async function showStatus(): Promise<void> {
  const status = await connect().get<LedgerStatus>("/ledger/status");
  const text = [
    table(status.shards, COLUMNS, "There is no shard yet."),
    ...status.restores.map(
      ({ ledger, detected_at, sign }) => `RESTORED: ${ledger}, seen at ${detected_at}: ${sign}.`,
    ),
  ].join("\n");
  if (status.restores.length > 0)
    throw new Failure(`${text}\nCalls are refused until: countersign ledger recover`, 1, status);
  show(status, () => text);
}

export function addLedgerCommands(program: Command): void {
  const ledger = program.command("ledger").description("export, verify and look after the ledgers");
  addReadingCommands(ledger);

  ledger
    .command("status")
    .description("show each shard's size and archive; exit 1 after a restore")
    .action(showStatus);

  ledger
    .command("recover")
    .description("resume after a restore; voids every approval and token issued so far")
    .requiredOption("-m, --reason <text>", "what happened")
    .option("-y, --yes", "do not ask")
    .action(async ({ reason, ...flags }: { reason: string; yes?: boolean }) => {
      await confirm("Are all lost kills, revocations and policy changes made again?", flags);
      const reply = await connect().post<{ recovered: string[] }>("/ledger/recover", { reason });
      show(reply, () =>
        reply.recovered.length > 0
          ? `Recovered ${reply.recovered.join(", ")}. Calls resume, and every earlier approval and token is void.`
          : "No restore awaits recovery. Nothing was changed.",
      );
    });
}
