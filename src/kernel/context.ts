import { comparable, IDEMPOTENCY_HEADER } from "./call.ts";
import type { Actor } from "./control/scope.ts";
import type { ControlSnapshot } from "./control/snapshot.ts";
import { type Credentials, type Identity, identify } from "./identify.ts";
import type { Isolate } from "./isolate.ts";
import { newId } from "./model/ids.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { MINUTE, SECOND } from "./model/time.ts";
import { SecretFault } from "./runtime/keyring.ts";
import { logFault } from "./runtime/log.ts";
import { MemoryReservation } from "./runtime/memory.ts";
import { askShard, type ShardInput, type ShardOutput, StaleEpoch, StaleMemory } from "./runtime/stubs.ts";
import type { ShardOperations } from "./shard/operations.ts";

/** How long a request goes on deciding again while changes overtake it. */
const RETRY_STALE_FOR = 10 * SECOND;
/** Parallel calls that all read and add to one list go one after another, so this is longer. */
const RETRY_MEMORY_FOR = MINUTE;

/** A request, before anyone knows whose it is. */
export interface RequestContext extends Isolate {
  id: string;
  requestedAt: number;
  /** The gateway's own origin, as the caller addressed it. */
  origin: string;
  /** Of a request that may be a retry of a write, in the form that is stored. */
  idempotencyKey: string | null;
  traceparent?: string | null;
  /** Fires when the caller has gone. */
  signal: AbortSignal;
  /** Whoever answers the request releases it. */
  memory: MemoryReservation;
  waitUntil(work: Promise<unknown>): void;
}

/** An identified caller's request, under one epoch. The caller may still be inactive. */
export interface CallerContext extends RequestContext, Identity {
  snapshot: ControlSnapshot;
  credentials: Credentials;
}

export function requestContextOf(
  isolate: Isolate,
  request: Request,
  context: Pick<ExecutionContext, "waitUntil">,
): RequestContext {
  const { url } = request;
  return {
    ...isolate,
    id: newId("req"),
    requestedAt: isolate.clock.now(),
    origin: url.slice(0, url.indexOf("/", url.indexOf("//") + 2)),
    idempotencyKey: request.method === "GET" ? null : comparable(request.headers.get(IDEMPOTENCY_HEADER)),
    traceparent: request.headers.get("traceparent"),
    signal: request.signal,
    memory: new MemoryReservation(),
    waitUntil: (work) => context.waitUntil(work),
  };
}

/** Does the work under the isolate's snapshot, and again under a newer one each time a shard finds it stale. */
export async function withSnapshot<Result>(
  { cache, clock }: RequestContext,
  credentials: Credentials,
  work: (snapshot: ControlSnapshot) => Promise<Result>,
): Promise<Result> {
  let snapshot = cache.current;
  if (snapshot.epoch === 0 || snapshot.epoch < credentials.epoch) snapshot = await cache.reload();
  for (let deadline: number | undefined; ; ) {
    try {
      return await work(snapshot);
    } catch (error) {
      deadline ??= clock.now() + (error instanceof StaleMemory ? RETRY_MEMORY_FOR : RETRY_STALE_FOR);
      if (!(error instanceof StaleEpoch) || clock.now() > deadline) throw error;
      if (error instanceof StaleMemory) continue;
    }
    snapshot = cache.current.floor > snapshot.floor ? cache.current : await cache.reload();
  }
}

/** Identifies the caller and does the work, which must be safe to repeat up to its last leased request. */
export function asCaller<Result>(
  request: RequestContext,
  credentials: Credentials,
  work: (context: CallerContext) => Promise<Result>,
): Promise<Result | Refusal> {
  return withSnapshot<Result | Refusal>(request, credentials, async (snapshot) => {
    const context = identify(request, credentials, snapshot);
    return isRefusal(context) ? context : work(context);
  });
}

/** For a later step of a request, which can start over without repeating the steps before it. */
export function retryIfStale<Result>(
  context: CallerContext,
  work: (context: CallerContext) => Promise<Result>,
): Promise<Result | Refusal> {
  return asCaller(context, context.credentials, work);
}

/**
 * For work that may touch no shard. People ask Control, so that a shard which is down cannot keep
 * them from a kill; the others ask their shard, so that they cannot crowd Control.
 */
export async function confirmEpoch(context: CallerContext): Promise<void> {
  const { caller, session } = context;
  if (caller.kind !== "person") {
    const isLive = await ask(context, caller.shard, "confirmEpoch", session?.id ?? null);
    if (session) session.hasEnded = !isLive;
    return;
  }
  const fresh = await context.cache.reload();
  if (fresh.floor !== context.snapshot.floor) throw new StaleEpoch();
  // It differs only by additions, which a person expects to see at once.
  context.snapshot = fresh;
}

/** What a shard must know to answer this caller. It need not have heard of anyone who was added later. */
export function epochOf({ snapshot, credentials }: Pick<CallerContext, "snapshot" | "credentials">): number {
  return Math.max(snapshot.floor, Math.min(credentials.epoch, snapshot.epoch));
}

export function ask<Name extends keyof ShardOperations>(
  context: Pick<CallerContext, "stubs" | "snapshot" | "credentials">,
  shard: number,
  name: Name,
  input: ShardInput<Name>,
): Promise<ShardOutput<Name>> {
  return askShard(context.stubs, { shard, epoch: epochOf(context) }, name, input);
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
