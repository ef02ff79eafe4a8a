import { setTimeout as pause } from "node:timers/promises";
import { Refused, route } from "../../../app/cli/client.ts";
import { Failure, wrongUse } from "../../../app/cli/failure.ts";
import { readJwks } from "../../../app/cli/jwks.ts";
import { output, plain } from "../../../app/cli/output.ts";
import { loadVerifier, type Verifier } from "../../../app/cli/verifier-file.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { SECOND, timestamp } from "../../../kernel/model/time.ts";
import type { Task } from "../model/evidence.ts";
import { signVerdict, type VerifierPhase, type WorkVerdict } from "../model/verdict.ts";
import { type PhaseContext, runPhase } from "./phases.ts";
import { commandReviewer, modelReviewer, type ProseReviewer } from "./prose-reviewer.ts";

/** New work ends a wait at once. This bounds how late a lapsed lease or a new shard is noticed. */
const WAIT_SECONDS = 5;
const FIRST_PAUSE = SECOND / 2;
const LONGEST_PAUSE = 10 * SECOND;

export interface RunFlags {
  phase: VerifierPhase;
  keyFile: string;
  once?: boolean;
  keys?: string;
  reviewerCommand?: string;
  reviewerModel?: string;
  reviewerUrl?: string;
}

function reviewerOf({ reviewerCommand, reviewerModel, reviewerUrl }: RunFlags): ProseReviewer | undefined {
  if (reviewerCommand) return commandReviewer(reviewerCommand);
  if (!reviewerModel && !reviewerUrl) return undefined;
  if (!reviewerModel || !reviewerUrl) throw wrongUse("--reviewer-model and --reviewer-url go together.");
  if (!/^https?:\/\/\S+$/.test(reviewerUrl))
    throw wrongUse("--reviewer-url must start with https:// or http://.");
  return modelReviewer(reviewerModel, reviewerUrl);
}

function report(verdict: WorkVerdict): void {
  const found =
    verdict.phase === 1
      ? `the payload has the hash ${verdict.computed_hash}`
      : `receipts ${verdict.receipts_checked}, failed checks ${verdict.failures.count}, flags ${verdict.flags.count}`;
  console.log(
    output.json ? JSON.stringify(verdict) : plain(`${verdict.work_id} phase ${verdict.phase}: ${found}`),
  );
}

async function answer({ id, signer, client }: Verifier, context: PhaseContext, task: Task): Promise<void> {
  const { work_id } = task;
  try {
    const result = await runPhase(context, task);
    const verdict = signVerdict(
      { ...result, work_id, verifier: id, signed_at: timestamp(Date.now()) },
      signer,
    );
    await client.post(route`/work/${work_id}/verdicts`, verdict);
    report(verdict);
  } catch (error) {
    // Another verifier was quicker.
    if (error instanceof Refused && error.code === "conflict") return;
    throw new Failure(`${work_id} stays pending. ${errorMessage(error)}`);
  }
}

/** Answers one phase's tasks until it is interrupted. It keeps no state, so it can die at any point. */
export async function runVerifier(flags: RunFlags): Promise<void> {
  const { phase, once } = flags;
  const reviewer = reviewerOf(flags);
  if (phase === 1 && (reviewer || flags.keys)) throw wrongUse("A reviewer and --keys are for phase 2.");
  const verifier = loadVerifier(flags.keyFile);
  const { client } = verifier;
  const keys = flags.keys ? readJwks(flags.keys) : undefined;
  const headers = { Prefer: `wait=${once ? 0 : WAIT_SECONDS}` };
  if (!once && !output.json)
    console.log(plain(`${verifier.id} is waiting for phase ${phase} tasks from ${client.url}.`));

  for (let faults = 0; ; ) {
    try {
      const { task } = await client.send<{ task: Task | null }>("POST", "/work/tasks", { phase }, headers);
      if (task) await answer(verifier, { client, keys, reviewer }, task);
      else if (once) return;
      faults = 0;
    } catch (error) {
      const isFinal = error instanceof Refused && !["unavailable", "rate_limited"].includes(error.code);
      if (once || isFinal) throw error;
      console.error(plain(errorMessage(error)));
      await pause(Math.min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** faults++));
    }
  }
}
