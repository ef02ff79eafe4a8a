import { existsSync } from "node:fs";
import type { Command } from "commander";
import { connect, route } from "../../../app/cli/client.ts";
import { addMovedCommand, HELP_GROUPS } from "../../../app/cli/command-tree.ts";
import { Failure, wrongUse } from "../../../app/cli/failure.ts";
import { readText } from "../../../app/cli/files.ts";
import { fetchJwks, readJwks } from "../../../app/cli/jwks.ts";
import { jsonText, show } from "../../../app/cli/output.ts";
import { homeOf } from "../../../kernel/model/ids.ts";
import type { JsonObject } from "../../../kernel/model/json/value.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";

interface ReviewFlags {
  keys?: string;
  challenge?: boolean;
  schema?: boolean;
}

function fetchPacket(id: string): Promise<JsonObject> {
  return connect().get(route`/actions/${id}/packet`);
}

async function packetAndKeys(source: string, keysPath?: string): Promise<[JsonObject, TrustedKeys]> {
  const given = keysPath && readJwks(keysPath);
  if (source.startsWith("act_") && homeOf(source) !== null && !existsSync(source)) {
    return [await fetchPacket(source), given || (await fetchJwks(connect()))];
  }
  if (!given) throw wrongUse("Name the keys that you trust with --keys. They never come from the packet.");
  const { parsePacket } = await import("../model/parse.ts");
  const parsed = parsePacket(readText(source), source === "-" ? "The packet" : source);
  if (isRefusal(parsed)) throw new Failure(parsed.detail);
  return [parsed.packet, given];
}

/** Whether all is well: an eligible result, or no change that went unnoticed. */
async function report(packet: JsonObject, keys: TrustedKeys, flags: ReviewFlags): Promise<boolean> {
  const { challengeReport, reviewReport } = await import("../model/report.ts");
  if (flags.challenge) {
    const tried = (await import("../model/challenge.ts")).challenge(packet, keys);
    show(tried, () => challengeReport(tried));
    return tried.unnoticed.length === 0;
  }
  const reviewed = (await import("../model/review.ts")).review(packet, keys);
  show(reviewed, () => reviewReport(reviewed));
  return reviewed.result.startsWith("ELIGIBLE");
}

export function addReviewCommands(program: Command): void {
  program
    .command("review [packet]")
    .description("check an action's decision path: a packet's file offline, or an action's id at the gateway")
    .helpGroup(HELP_GROUPS.checks)
    .option("--keys <jwks>", "a file with the public keys that you trust")
    .option("--challenge", "tamper with the packet in six ways, and report any that goes unnoticed")
    .option("--schema", "print the packet's JSON Schema")
    .addHelpText("after", "\nExits with 1 for BLOCKED, INCONCLUSIVE or an unnoticed change.")
    .action(async (source: string | undefined, flags: ReviewFlags) => {
      if (flags.schema) console.log(jsonText((await import("../model/packet.ts")).packetJsonSchema()));
      else if (!source) throw wrongUse("Name a packet's file, - for standard input, or an action's id.");
      else if (!(await report(...(await packetAndKeys(source, flags.keys)), flags))) process.exitCode = 1;
    });

  addMovedCommand(program, "actions", "packet <action-id>", (command) =>
    command
      .description("print an action's signed review packet")
      .action(async (id: string) => console.log(jsonText(await fetchPacket(id)))),
  );
}
