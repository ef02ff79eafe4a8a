import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { Refused, route } from "../../../app/cli/client.ts";
import { addMovedCommand } from "../../../app/cli/command-tree.ts";
import { keyFileOption } from "../../../app/cli/commands/verifier.ts";
import { Failure } from "../../../app/cli/failure.ts";
import { parseTimerDuration } from "../../../app/cli/options.ts";
import { output, plain } from "../../../app/cli/output.ts";
import { loadVerifier, type Verifier } from "../../../app/cli/verifier-file.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { formatDuration, MINUTE, SECOND, timestamp } from "../../../kernel/model/time.ts";
import { type Heartbeat, signStatement } from "../model/statements.ts";
import type { Chains } from "../routes/reviewers.ts";

interface MonitorFlags {
  keyFile: string;
  every: number;
  check?: string;
  once?: boolean;
}

/** Trying again cannot cure these. */
const FINAL_REFUSALS = new Set(["unknown_caller", "inactive_caller", "forbidden", "not_found"]);
const CLOCK_CHECK_EVERY = MINUTE;

/** One monitor's chain for one agent, dated by the gateway's clock so that skew cannot make it stale. */
class HeartbeatChain {
  readonly #verifier: Verifier;
  readonly #agent: string;
  #last: Heartbeat | null = null;
  #clock = { offset: 0, checkedAt: 0 };

  constructor(verifier: Verifier, agent: string) {
    this.#verifier = verifier;
    this.#agent = agent;
  }

  async send(): Promise<Heartbeat> {
    const { client, signer, id } = this.#verifier;
    const last = this.#last;
    // After a failure nobody knows whether the event arrived, so the next one starts a new chain.
    this.#last = null;
    if (!last || Date.now() - this.#clock.checkedAt > CLOCK_CHECK_EVERY) {
      const { now } = await client.get<Chains>(route`/heartbeats/${this.#agent}`);
      this.#clock = { offset: Date.parse(now) - Date.now(), checkedAt: Date.now() };
    }
    const event = signStatement(signer, {
      type: "heartbeat" as const,
      monitor: id,
      agent: this.#agent,
      sequence: last ? last.sequence + 1 : 0,
      previous_hash: last && hashJson(last),
      at: timestamp(Date.now() + this.#clock.offset),
    });
    await client.post("/heartbeats", event);
    this.#last = event;
    return event;
  }
}

async function runCheck(command: string, timeout: number): Promise<void> {
  const check = spawn(command, {
    shell: true,
    stdio: ["ignore", "ignore", "inherit"],
    timeout,
    killSignal: "SIGKILL",
  });
  const [code] = await once(check, "exit");
  if (code === 0) return;
  const ending = code === null ? `did not finish in ${formatDuration(timeout)}` : `exited with ${code}`;
  throw new Failure(`The check ${ending}, so no heartbeat was sent.`);
}

async function monitor(agent: string, flags: MonitorFlags): Promise<void> {
  const chain = new HeartbeatChain(loadVerifier(flags.keyFile), agent);
  let lastError: string | null = null;
  for (;;) {
    const started = performance.now();
    try {
      if (flags.check) await runCheck(flags.check, flags.every);
      const event = await chain.send();
      if (output.json) console.log(JSON.stringify(event));
      else if (event.sequence === 0 || lastError)
        console.log(`${event.at} Heartbeats for ${agent} are arriving.`);
      lastError = null;
    } catch (error) {
      const isFinal = flags.once || (error instanceof Refused && FINAL_REFUSALS.has(error.code));
      if (isFinal) throw error;
      if (errorMessage(error) !== lastError) console.error(plain(errorMessage(error)));
      lastError = errorMessage(error);
    }
    if (flags.once) return;
    await sleep(Math.max(0, started + flags.every - performance.now()));
  }
}

export function addMonitorCommand(program: Command): void {
  addMovedCommand(program, "verifier", "monitor <agent>", (command) =>
    command
      .description("send signed heartbeats for an agent, as a verifier")
      .addOption(keyFileOption())
      .addOption(
        new Option("--every <duration>", "how often; keep it under half of the rule's interval")
          .argParser(parseTimerDuration)
          .default(10 * SECOND, "10s"),
      )
      .option("--check <command>", "send one only when this shell command exits with 0")
      .option("--once", "send one and stop")
      .action(monitor),
  );
}
