import { type CallerContext, confirmEpoch, retryIfStale } from "./context.ts";
import { inactivity } from "./identify.ts";
import type { Reach } from "./model/kill.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import type { Refusal } from "./model/refusal.ts";
import { SECOND } from "./model/time.ts";
import { every, within } from "./runtime/clock.ts";
import type { BodyCheck } from "./runtime/incoming-body.ts";
import { killedRefusal } from "./shard/wording.ts";
import { workRefusal } from "./work-share.ts";

/** With the time that a check may take, a stream outlives a kill by less than 10 s. */
const CHECK_EVERY = 3 * SECOND;
const CHECK_WITHIN = 6 * SECOND;

/**
 * Ends a stream that could stay open for ever once its agent is killed or revoked, its upstream has moved, or
 * the shard cannot say. `check` asks the shard. Returns the function that stops watching.
 */
export function watchStream(
  context: CallerContext,
  upstream: Upstream,
  check: (now: CallerContext) => Promise<Refusal | null>,
  hangUp: () => void,
): () => void {
  const mayGoOn = async (now: CallerContext): Promise<boolean> =>
    !(await check(now)) &&
    !inactivity(now, now.clock.now()) &&
    now.snapshot.policy.upstreams.get(upstream.name)?.identity === upstream.identity;
  return every(context.clock, CHECK_EVERY, () => {
    within(context.clock, CHECK_WITHIN, retryIfStale(context, mayGoOn)).then(
      (answer) => answer === true || hangUp(),
      hangUp,
    );
  });
}

/** The kill check for what passes no admission. It comes before anything is sent. */
export async function killFault(
  context: CallerContext,
  upstream: string,
  subjects: Reach["subjects"],
): Promise<Refusal | null> {
  await confirmEpoch(context);
  const kill = context.snapshot.killCovering({ agent: context.caller.id, upstream, subjects });
  return kill ? killedRefusal(kill) : inactivity(context, context.clock.now());
}

/** Turns away an agent that is killed, revoked or past its share before its body is read. Only the kills that cover any call can be judged so early. */
export function bodyCheck(context: CallerContext, upstream = ""): BodyCheck | undefined {
  if (context.caller.kind !== "agent") return undefined;
  return async () => workRefusal(context) ?? killFault(context, upstream, [{ operation: "", type: "read" }]);
}
