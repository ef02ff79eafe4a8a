import { type Coverage, covers, type Kill } from "../core/kill.ts";
import { isRefusal, type Refusal } from "../core/refusal.ts";
import { SECOND } from "../core/time.ts";
import { within } from "../state/host.ts";
import { askControl } from "../state/links.ts";
import type { InFlightCall } from "../state/shard/attempts.ts";
import { SETTLE_WITHIN } from "../state/shard/settle.ts";
import { actorOf, ask, type Visit } from "./visit.ts";

const COUNT_WITHIN = SECOND;

export interface InFlight {
  calls: InFlightCall[];
  /** The shards that did not say in time. They admit nothing under an old state all the same. */
  silentShards: number[];
}

/** The calls in a scope that were admitted and have not settled. */
export async function callsInFlight(visit: Visit, coverage: Coverage): Promise<InFlight> {
  const { links, clock } = visit;
  const shards = await askControl(links, "shardsActiveSince", { since: clock.now() - SETTLE_WITHIN });
  const answers = await Promise.all(
    shards.map((shard) =>
      within(clock, COUNT_WITHIN, ask(visit, shard, "callsInFlight", null)).catch(() => undefined),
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
  visit: Visit,
  input: Coverage & { reason: string },
): Promise<Engaged | Refusal> {
  const changed = await askControl(visit.links, "engageKill", { actor: actorOf(visit), input });
  if (isRefusal(changed)) return changed;
  // The kill holds by now, so a failed count must not make it look as if it had not.
  const inFlight = await callsInFlight(visit, input).catch(() => ({
    calls: [],
    silentShards: visit.directory.shards,
  }));
  return { kill: changed.result, receiptId: changed.receiptId, inFlight };
}
