import { randomInt } from "node:crypto";
import { shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { sleep } from "../../kernel/runtime/clock.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import type { ReceiptRef } from "../../kernel/shard/approvals.ts";
import type { Task } from "./model/evidence.ts";
import type { VerifierPhase, WorkVerdict } from "./model/verdict.ts";
import { NO_SUCH_WORK } from "./shard/submit.ts";
import { checkerOf, type TaskRequest } from "./shard/tasks.ts";
import type { Work } from "./shard/works.ts";

interface ShardPoll {
  shard: number;
  found: boolean;
  /** By that shard's clock. */
  now: number;
}

/** A shard that is down is left out, so that it holds up no other shard's work. */
async function pollShards(context: CallerContext, phase: VerifierPhase): Promise<ShardPoll[]> {
  const polls = context.snapshot.shards.map((shard) =>
    ask(context, shard, "pollWorkTasks", phase).then(
      (poll) => [{ shard, ...poll }],
      (error) => {
        logFault("work.task", error);
        return [];
      },
    ),
  );
  return (await Promise.all(polls)).flat();
}

/** Begins at a random shard, so that a busy one cannot starve the rest. */
async function takeAny(
  context: CallerContext,
  polls: ShardPoll[],
  request: TaskRequest,
): Promise<Task | null> {
  const candidates = polls.filter(({ found }) => found);
  while (candidates.length > 0) {
    const [poll] = candidates.splice(randomInt(candidates.length), 1);
    const task = poll && (await ask(context, poll.shard, "takeWorkTask", request));
    if (task) return task;
  }
  return null;
}

/** A task for the calling verifier. It waits until one may have come, and can then still find none. */
export async function nextTask(
  context: CallerContext,
  phase: VerifierPhase,
  wait: number,
): Promise<Task | null | Refusal> {
  const verifier = checkerOf(context.caller);
  if (isRefusal(verifier)) return verifier;
  const polls = await pollShards(context, phase);
  const task = await takeAny(context, polls, { verifier, phase });
  if (task || wait === 0) return task;
  if (polls.length === 0) return sleep(context.clock, wait).then(() => null);

  const { caller, id: request } = context;
  const waits = polls.map(async (poll) => {
    const input = { phase, since: poll.now, caller: caller.id, request, milliseconds: wait };
    return { poll, found: await ask(context, poll.shard, "awaitWorkTask", input) };
  });
  const { poll, found } = await Promise.race(waits);
  if (found === false) return null;
  // The other shards wait on, for nobody. A busy verifier would soon have used up its share there.
  const others = polls.filter((other) => other !== poll);
  const ended = others.map(({ shard }) =>
    ask(context, shard, "endStream", { agent: caller.id, id: request }),
  );
  context.waitUntil(Promise.all(ended).catch((error) => logFault("work.task", error)));
  return found === true ? ask(context, poll.shard, "takeWorkTask", { verifier, phase }) : found;
}

export interface Assignment {
  shard: number;
  work: Work;
}

/** The work, if the calling verifier may do the phase that it waits for, and that is `phase` if one is given. */
export async function assignmentOf(
  context: CallerContext,
  id: string,
  phase?: VerifierPhase,
): Promise<Assignment | Refusal> {
  const verifier = checkerOf(context.caller);
  if (isRefusal(verifier)) return verifier;
  const shard = shardOf(context, id);
  if (shard === null) return NO_SUCH_WORK;
  const work = await ask(context, shard, "workForVerifier", { id, verifier, phase });
  return isRefusal(work) ? work : { shard, work };
}

export async function giveVerdict(
  context: CallerContext,
  id: string,
  verdict: WorkVerdict,
): Promise<ReceiptRef | Refusal> {
  const verifier = checkerOf(context.caller);
  if (isRefusal(verifier)) return verifier;
  const shard = shardOf(context, id);
  return shard === null ? NO_SUCH_WORK : ask(context, shard, "giveWorkVerdict", { id, verifier, verdict });
}
