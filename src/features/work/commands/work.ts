import { type Command, Option } from "commander";
import * as z from "zod";
import { connect, route, showList } from "../../../app/cli/client.ts";
import { commandNamed, HELP_GROUPS } from "../../../app/cli/command-tree.ts";
import { keyFileOption } from "../../../app/cli/commands/verifier.ts";
import { Failure } from "../../../app/cli/failure.ts";
import { readJsonFile } from "../../../app/cli/files.ts";
import { type Paging, wholeNumber, withPaging } from "../../../app/cli/options.ts";
import { type Columns, jsonText, show } from "../../../app/cli/output.ts";
import type { WorkRecord } from "../../../kernel/model/agent-record.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { WORK_STATUSES } from "../model/attestation.ts";
import type { WorkSummaryView, WorkView } from "../routes/view.ts";
import type { CheckFlags } from "./check-attestation.ts";
import type { RunFlags } from "./run-verifier.ts";
import { recordText, workText } from "./work-text.ts";

const COLUMNS: Columns<WorkSummaryView> = {
  ID: ({ id }) => id,
  AGENT: ({ agent }) => agent,
  STATUS: ({ status }) => status,
  PHASE: ({ failed_phase, waiting_for_phase }) => failed_phase ?? waiting_for_phase,
  STARTED: ({ started_at }) => started_at,
  REASON: ({ reason }) => reason,
};

function waitOption(): Option {
  return new Option("--wait <seconds>", "wait this long for the verifiers")
    .argParser(wholeNumber(0, 45))
    .default(0);
}

function readWork(id: string, wait = 0): Promise<WorkView> {
  return connect().send("GET", route`/work/${id}`, undefined, { Prefer: `wait=${wait}` });
}

function describe(work: WorkView): string {
  return workText(work.id, work, { Attestation: work.attestation?.id });
}

function addAgentCommands(work: Command): void {
  work
    .command("start")
    .description("as an agent: start a piece of work, and print its id and seed")
    .action(async () => {
      const started = await connect().post<{ id: string; continuity_seed: string; submit_by: string }>(
        "/work",
      );
      const { id, continuity_seed, submit_by } = started;
      show(started, () => `Submit ${id} by ${submit_by}, with this continuity_seed:\n${continuity_seed}`);
    });

  work
    .command("submit <id> <payload-file>")
    .description("as an agent: hash a payload and submit it; exits 1 if it is rejected")
    .addOption(waitOption())
    .action(async (id: string, path: string, { wait }: { wait: number }) => {
      const payload = readJsonFile(path, z.unknown(), "JSON");
      const payload_hash = hashJson(payload);
      const headers = { "Idempotency-Key": payload_hash };
      const sent = await connect().send<WorkView>(
        "POST",
        route`/work/${id}/submit`,
        { payload, payload_hash },
        headers,
      );
      const result = sent.status === "pending" && wait > 0 ? await readWork(id, wait) : sent;
      if (result.status === "rejected") throw new Failure(describe(result), 1, result);
      show(result, () => describe(result));
    });
}

function addReadCommands(work: Command): void {
  withPaging(work.command("list", { isDefault: true }).description("list work, newest first"))
    .option("--agent <id>", "only this agent's")
    .addOption(new Option("--status <status>", "only in this state").choices(WORK_STATUSES))
    .action((flags: Paging) => showList("/work", COLUMNS, "There is none.", flags));

  work
    .command("show <id>")
    .description("show a work's phases, failures and flags")
    .addOption(waitOption())
    .action(async (id: string, { wait }: { wait: number }) => {
      const found = await readWork(id, wait);
      show(found, () => describe(found));
    });

  work
    .command("record <agent>")
    .description("show an agent's record over time")
    .action(async (agent: string) => {
      const record = await connect().get<WorkRecord>(route`/principals/${agent}/record`);
      show(record, () => recordText(agent, record));
    });

  work
    .command("payload <id>")
    .description("print the report that the agent submitted")
    .action(async (id: string) => console.log(jsonText(await connect().get(route`/work/${id}/payload`))));

  work
    .command("attestation <id>")
    .description("print the signed attestation, to keep or to pass on")
    .action(async (id: string) => {
      const { attestation, status } = await readWork(id);
      if (!attestation) throw new Failure(`${id} is ${status}, and has no attestation yet.`);
      console.log(jsonText(attestation));
    });

  work
    .command("verify <file>")
    .description("check an attestation offline; exits 0 only if it is genuine and the work was verified")
    .requiredOption("--keys <jwks>", "a file with the gateway's public keys")
    .option("--payload <file>", "check also that this is the payload that was attested")
    .action(async (path: string, flags: CheckFlags) =>
      (await import("./check-attestation.ts")).checkAttestationFile(path, flags),
    );
}

export function addWorkCommands(program: Command): void {
  const work = program
    .command("work")
    .description("check what agents report against what they did")
    .helpGroup(HELP_GROUPS.checks);
  addAgentCommands(work);
  addReadCommands(work);

  commandNamed(program, "verifier")
    .command("run")
    .description("verify one phase of submitted work, until interrupted")
    .requiredOption("--phase <n>", "1 for integrity, 2 for authenticity", wholeNumber(1, 2))
    .addOption(keyFileOption())
    .option("--once", "end when nothing more is waiting")
    .option("--keys <jwks>", "phase 2: trust only these keys of the gateway")
    .addOption(
      new Option("--reviewer-command <command>", "phase 2: a command that judges the prose").conflicts([
        "reviewerModel",
        "reviewerUrl",
      ]),
    )
    .option("--reviewer-model <name>", "phase 2: a model that judges the prose")
    .option("--reviewer-url <url>", "its OpenAI-compatible base URL; its key goes in COUNTERSIGN_MODEL_KEY")
    .action(async (flags: RunFlags) => (await import("./run-verifier.ts")).runVerifier(flags));
}
