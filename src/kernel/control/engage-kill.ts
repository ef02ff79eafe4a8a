import { actorOf, ask, type CallerContext } from "../context.ts";
import { type Coverage, covers, type Kill } from "../model/kill.ts";
import { isRefusal, type Refusal } from "../model/refusal.ts";
import { SECOND } from "../model/time.ts";
import { within } from "../runtime/clock.ts";
import { askControl } from "../runtime/stubs.ts";
import type { InFlightCall } from "../shard/attempts.ts";
import { SETTLE_WITHIN } from "../shard/settle.ts";

const COUNT_WITHIN = SECOND;

export interface InFlight {
  calls: InFlightCall[];
  /** The shards that did not say in time. They admit nothing under an old state all the same. */
  silentShards: number[];
}

/** The calls in a scope that were admitted and have not settled. */
export async function callsInFlight(context: CallerContext, coverage: Coverage): Promise<InFlight> {
  const { stubs, clock, snapshot } = context;
  const active = await askControl(stubs, "shardsActiveSince", { since: clock.now() - SETTLE_WITHIN });
  const agent = snapshot.principals.get(/^agent:(.*)/.exec(coverage.scope)?.[1] ?? "");
  const shards = agent ? active.filter((shard) => shard === agent.shard) : active;
  const answers = await Promise.all(
    shards.map((shard) =>
      within(clock, COUNT_WITHIN, ask(context, shard, "callsInFlight", null)).catch(() => undefined),
    ),
  );
  return {
    calls: answers.flatMap((calls) => calls ?? []).filter((call) => covers(coverage, call)),
    silentShards: shards.filter((_, index) => !answers[index]),
  };
}

export interface Engaged {
  kill: Kill;
  receiptId: string | null;
  inFlight: InFlight;
}

/** Resolves once no shard can admit what the kill covers. */
export async function engageKill(
  context: CallerContext,
  input: Coverage & { reason: string },
): Promise<Engaged | Refusal> {
  const changed = await askControl(context.stubs, "engageKill", { actor: actorOf(context), input });
  if (isRefusal(changed)) return changed;
  // The kill holds by now, so a failed count must not make it look as if it had not.
  const inFlight = await callsInFlight(context, input).catch(() => ({
    calls: [],
    silentShards: context.snapshot.shards,
  }));
  return { kill: changed.result, receiptId: changed.receiptId, inFlight };
}
