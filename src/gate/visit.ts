import { newId } from "../core/ids.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { BodyRoom } from "../protocols/http/body-room.ts";
import type { Actor } from "../state/control/scope.ts";
import type { Directory } from "../state/directory.ts";
import type { Env } from "../state/env.ts";
import { SecretFault } from "../state/keyring.ts";
import { askShard, type ShardInput, type ShardOutput, StaleEpoch } from "../state/links.ts";
import { logFault } from "../state/log.ts";
import type { ShardOperations } from "../state/shard/operations.ts";
import type { Credentials, Identity } from "./identify.ts";
import { type Site, siteOf } from "./site.ts";

/** Each try follows a change that an admin made during the last one. */
const MAX_EPOCH_TRIES = 8;

/** A request, before anyone knows whose it is. */
export interface Arrival extends Site {
  id: string;
  requestedAt: number;
  /** The gateway's own origin, as the caller addressed it. */
  origin: string;
  /** Fires when the caller has gone. */
  signal: AbortSignal;
  /** Whoever answers the request releases it. */
  room: BodyRoom;
  waitUntil(work: Promise<unknown>): void;
}

/** An identified caller's request, under one epoch. The caller may still be inactive. */
export interface Visit extends Arrival, Identity {
  directory: Directory;
  credentials: Credentials;
}

export function arrive(request: Request, env: Env, context: Pick<ExecutionContext, "waitUntil">): Arrival {
  const site = siteOf(env);
  const { url } = request;
  return {
    ...site,
    id: newId("req"),
    requestedAt: site.clock.now(),
    origin: url.slice(0, url.indexOf("/", url.indexOf("//") + 2)),
    signal: request.signal,
    room: new BodyRoom(),
    waitUntil: (work) => context.waitUntil(work),
  };
}

/**
 * Identifies the caller and does the work. When a shard knows a newer epoch, it reloads and does both
 * again, so the work must be safe to repeat up to its last gated request.
 */
export async function visiting<Result>(
  arrival: Arrival,
  credentials: Credentials,
  work: (visit: Visit) => Promise<Result>,
): Promise<Result | Refusal> {
  const { cache } = arrival;
  let directory = cache.current;
  if (directory.epoch === 0 || directory.epoch < credentials.epoch) directory = await cache.reload();
  for (let tries = 1; ; tries++) {
    const identity = credentials.identify(directory);
    if (isRefusal(identity)) return identity;
    try {
      return await work({ ...arrival, ...identity, directory, credentials });
    } catch (error) {
      if (!(error instanceof StaleEpoch) || tries === MAX_EPOCH_TRIES) throw error;
    }
    directory = cache.current.epoch > directory.epoch ? cache.current : await cache.reload();
  }
}

/** For a later step of a visit, which can start over without repeating the steps before it. */
export function revisit<Result>(
  visit: Visit,
  work: (visit: Visit) => Promise<Result>,
): Promise<Result | Refusal> {
  return visiting(visit, visit.credentials, work);
}

/**
 * For work that may touch no shard. People ask Control, so that a shard which is down cannot keep
 * them from a kill; the others ask their shard, so that they cannot crowd Control.
 */
export async function confirmEpoch(visit: Visit): Promise<void> {
  if (visit.caller.kind !== "person") await ask(visit, visit.caller.shard, "confirmEpoch", null);
  else if ((await visit.cache.reload()).epoch !== visit.directory.epoch) throw new StaleEpoch();
}

/** Asks a shard under the visit's epoch. */
export function ask<Name extends keyof ShardOperations>(
  { links, directory }: Pick<Visit, "links" | "directory">,
  shard: number,
  name: Name,
  input: ShardInput<Name>,
): Promise<ShardOutput<Name>> {
  return askShard(links, { shard, epoch: directory.epoch }, name, input);
}

export function actorOf({ caller, key }: Identity): Actor {
  return { id: caller.id, keyId: key?.id ?? null };
}

/** A fault refuses. Its text stays in the log. */
export function faultRefusal(where: string, error: unknown): Refusal {
  logFault(where, error);
  const detail =
    error instanceof SecretFault ? error.message : "The gateway could not finish. Try again shortly.";
  return refuse("unavailable", detail);
}
