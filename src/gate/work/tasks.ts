import { randomInt } from "node:crypto";
import { isRefusal, type Refusal } from "../../core/refusal.ts";
import type { Task } from "../../core/work/evidence.ts";
import type { Verdict, VerifierPhase } from "../../core/work/verdict.ts";
import { sleep } from "../../state/host.ts";
import { logFault } from "../../state/log.ts";
import { NO_SUCH_WORK } from "../../state/shard/work/submit.ts";
import { checkerOf, type TaskRequest } from "../../state/shard/work/tasks.ts";
import type { Work } from "../../state/shard/work/works.ts";
import { shardOf } from "../actions.ts";
import { ask, type Visit } from "../visit.ts";

interface Look {
  shard: number;
  found: boolean;
  /** By that shard's clock. */
  now: number;
}

/** A shard that is down is left out, so that it holds up no other shard's work. */
async function lookAround(visit: Visit, phase: VerifierPhase): Promise<Look[]> {
  const looks = visit.directory.shards.map((shard) =>
    ask(visit, shard, "awaitWorkTask", { phase, since: null, wait: 0 }).then(
      (look) => [{ shard, ...look }],
      (error) => {
        logFault("work.task", error);
        return [];
      },
    ),
  );
  return (await Promise.all(looks)).flat();
}

/** Begins at a random shard, so that a busy one cannot starve the rest. */
async function takeAny(visit: Visit, looks: Look[], request: TaskRequest): Promise<Task | null> {
  const candidates = looks.filter(({ found }) => found);
  while (candidates.length > 0) {
    const [look] = candidates.splice(randomInt(candidates.length), 1);
    const task = look && (await ask(visit, look.shard, "takeWorkTask", request));
    if (task) return task;
  }
  return null;
}

/** A task for the calling verifier. It waits until one may have come, and can then still find none. */
export async function nextTask(
  visit: Visit,
  phase: VerifierPhase,
  wait: number,
): Promise<Task | null | Refusal> {
  const verifier = checkerOf(visit.caller);
  if (isRefusal(verifier)) return verifier;
  const looks = await lookAround(visit, phase);
  const task = await takeAny(visit, looks, { verifier, phase });
  if (task || wait === 0) return task;
  const waits = looks.map(
    async ({ shard, now }): Promise<Look[]> => [
      { shard, ...(await ask(visit, shard, "awaitWorkTask", { phase, since: now, wait })) },
    ],
  );
  const woken = await Promise.race(waits.length > 0 ? waits : [sleep(visit.clock, wait).then(() => [])]);
  return takeAny(visit, woken, { verifier, phase });
}

export interface Assignment {
  shard: number;
  work: Work;
}

/** The work, if the calling verifier may do the phase that it waits for, and that is `phase` if one is given. */
export async function assignmentOf(
  visit: Visit,
  id: string,
  phase?: VerifierPhase,
): Promise<Assignment | Refusal> {
  const verifier = checkerOf(visit.caller);
  if (isRefusal(verifier)) return verifier;
  const shard = shardOf(visit, id);
  if (shard === null) return NO_SUCH_WORK;
  const work = await ask(visit, shard, "workForVerifier", { id, verifier, phase });
  return isRefusal(work) ? work : { shard, work };
}

export async function giveVerdict(
  visit: Visit,
  id: string,
  verdict: Verdict,
): Promise<{ receiptId: string | null } | Refusal> {
  const verifier = checkerOf(visit.caller);
  if (isRefusal(verifier)) return verifier;
  const shard = shardOf(visit, id);
  return shard === null ? NO_SUCH_WORK : ask(visit, shard, "giveWorkVerdict", { id, verifier, verdict });
}
