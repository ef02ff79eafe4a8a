import { NO_MARKS } from "../call.ts";
import { faultRefusal, type RequestContext } from "../context.ts";
import type { Credentials } from "../identify.ts";
import { homeOf } from "../model/ids.ts";
import { stillStands } from "../model/principal.ts";
import { isRefusal, type Refusal, type RefusalCode, refuse } from "../model/refusal.ts";
import { runCall } from "../pipeline.ts";
import { askShard } from "../runtime/stubs.ts";
import type { RunJob } from "../shard/auto-runs.ts";
import { REPLAYED_HEADER } from "../upstream/kept-reply.ts";
import { requestToSend } from "./held-request.ts";

/** These pass by themselves, so the shard starts the run again. */
const PASSING: RefusalCode[] = ["unavailable", "rate_limited", "token_not_yet_valid", "outcome_unknown"];

/** The agent's right to make the call lasts as long as the key that asked for it. */
function credentialsOf({ agent, keyId, epoch }: RunJob): Credentials {
  return {
    epoch,
    identify({ principals }) {
      const caller = principals.get(agent);
      return stillStands(caller, keyId)
        ? { caller, key: caller.keys.find(({ id }) => id === keyId) ?? null }
        : refuse("inactive_caller", `Its agent or that agent's key was revoked.`);
    },
  };
}

async function makeCall(request: RequestContext, job: RunJob): Promise<Refusal | null> {
  const outcome = await runCall(request, {
    credentials: credentialsOf(job),
    async read(context) {
      const stored = await requestToSend(context, job.id);
      if (isRefusal(stored)) return stored;
      const { "accept-encoding": _, ...passed } = stored.request.passed;
      const { reason, intent } = stored.action;
      return {
        ...NO_MARKS,
        reason,
        intent,
        workId: job.workId,
        actionId: job.id,
        byGateway: true,
        request: { ...stored.request, passed },
      };
    },
  });
  if (isRefusal(outcome)) return outcome;
  // Its reply is kept as it passes.
  await outcome.body?.pipeTo(new WritableStream()).catch(() => {});
  return outcome.headers.has(REPLAYED_HEADER)
    ? refuse("already_executed", "A call with its Idempotency-Key was sent before.")
    : null;
}

/** Makes an approved call as its agent, through the same admission as any other. */
export async function runOnApproval(request: RequestContext, job: RunJob): Promise<void> {
  const refusal = await makeCall({ ...request, origin: job.origin }, job)
    .catch((error) => faultRefusal("run", error))
    .finally(() => request.memory.release());
  const shard = homeOf(job.id);
  if (!refusal || PASSING.includes(refusal.refused) || typeof shard !== "number") return;
  const cause = `its run on approval was refused (${refusal.refused}): ${refusal.detail.replace(/\.$/, "")}`;
  await askShard(request.stubs, { shard, epoch: 0 }, "stopRun", { id: job.id, cause });
}
