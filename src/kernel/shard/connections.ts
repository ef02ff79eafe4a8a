import { type Refusal, refuse } from "../model/refusal.ts";
import { SECOND } from "../model/time.ts";
import type { Clock } from "../runtime/clock.ts";
import type { InFlightCall } from "./attempts.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { isSessionLive, SESSION_ENDED } from "./sessions.ts";
import { killedRefusal } from "./wording.ts";

/** For each caller: calls held for approval, long polls and MCP streams together. */
const MAX_CONNECTIONS = 200;
/** A Worker renews a stream every few seconds, so one that has been silent this long is gone. */
const STREAM_LAPSES_AFTER = 15 * SECOND;

interface OpenConnection {
  until: number;
  /** Set for a stream, which a kill counts and ends. */
  stream?: InFlightCall;
}

/** The connections that callers keep open. They live in memory: a restart ends the waits, and streams report again. */
export class Connections {
  readonly #byCaller = new Map<string, Map<string, OpenConnection>>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Opens or renews one. */
  open(caller: string, id: string, connection: OpenConnection): Refusal | null {
    const open = this.#live(caller);
    if (!open.has(id) && open.size >= MAX_CONNECTIONS)
      return refuse(
        "rate_limited",
        `A caller may keep ${MAX_CONNECTIONS} waiting connections and streams open, and this one has as many.`,
      );
    this.#byCaller.set(caller, open.set(id, connection));
    return null;
  }

  close(caller: string, id: string): void {
    const open = this.#byCaller.get(caller);
    if (open?.delete(id) && open.size === 0) this.#byCaller.delete(caller);
  }

  streams(): InFlightCall[] {
    return [...this.#byCaller.keys()].flatMap((caller) =>
      [...this.#live(caller).values()].flatMap(({ stream }) => stream ?? []),
    );
  }

  #live(caller: string): Map<string, OpenConnection> {
    const open = this.#byCaller.get(caller) ?? new Map<string, OpenConnection>();
    for (const [id, { until }] of open) if (until <= this.#clock.now()) open.delete(id);
    return open;
  }
}

/** Opens or renews a stream that passed no admission, unless a kill covers it. */
export function noteStream(
  shard: LeasedShard,
  { stream, session }: { stream: InFlightCall; session?: string },
): Refusal | null {
  const { snapshot, connections, now } = shard;
  if (session && !isSessionLive(shard, session)) return SESSION_ENDED;
  const kill = snapshot.killCovering(stream);
  return kill
    ? killedRefusal(kill)
    : connections.open(stream.agent, stream.receiptId, { until: now + STREAM_LAPSES_AFTER, stream });
}

/** Who waits, and for how long. `request` names the connection. */
export interface Wait {
  caller: string;
  request: string;
  milliseconds: number;
}

/** Counts a long poll against its caller's share. */
export async function countedWait<Result>(
  { connections, clock }: ShardScope,
  { caller, request, milliseconds }: Wait,
  wait: () => Promise<Result>,
): Promise<Result | Refusal> {
  return (
    connections.open(caller, request, { until: clock.now() + milliseconds }) ??
    wait().finally(() => connections.close(caller, request))
  );
}

/** Counts an admitted call's endless reply against its agent's share. It is in flight already, for a kill. */
export function countStream(
  { connections, clock }: ShardScope,
  { agent, id }: { agent: string; id: string },
): Refusal | null {
  return connections.open(agent, id, { until: clock.now() + STREAM_LAPSES_AFTER });
}
