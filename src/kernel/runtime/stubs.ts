import type { ControlOperations } from "../control/operations.ts";
import type { ShardOperations } from "../shard/operations.ts";
import type { ShardReply } from "../shard/scope.ts";
import { type Clock, sleep } from "./clock.ts";
import type { Askable, Env } from "./env.ts";

/** The transport between the Worker, Control and the shards. */
export interface Stubs {
  control(): Askable;
  shard(number: number): Askable;
  budget(name: string): Askable;
}

export const SHARD_NAME_PREFIX = "shard-";
/** A shared budget is an object of the shards' class, so that a deployment needs no further binding. */
export const BUDGET_NAME_PREFIX = "budget-";

/** Makes a new stub for every request, since one that has failed stays broken. */
export function stubsOf(env: Env): Stubs {
  return {
    budget: (name) => env.SHARD.getByName(`${BUDGET_NAME_PREFIX}${name}`),
    control: () => env.CONTROL.getByName("control"),
    shard: (number) => env.SHARD.getByName(`${SHARD_NAME_PREFIX}${number}`),
  };
}

export type ControlInput<Name extends keyof ControlOperations> = Parameters<ControlOperations[Name]>[1];
export type ControlOutput<Name extends keyof ControlOperations> = Awaited<
  ReturnType<ControlOperations[Name]>
>;
export type ShardInput<Name extends keyof ShardOperations> = Parameters<ShardOperations[Name]["run"]>[1];
export type ShardOutput<Name extends keyof ShardOperations> = Awaited<
  ReturnType<ShardOperations[Name]["run"]>
>;

export function askControl<Name extends keyof ControlOperations>(
  stubs: Stubs,
  name: Name,
  input: ControlInput<Name>,
): Promise<ControlOutput<Name>> {
  return stubs.control().ask(name, input) as Promise<ControlOutput<Name>>;
}

/** Thrown when a shard knows that something was taken back after the epoch of the asker, who must reload and start over. */
export class StaleEpoch extends Error {
  override message = "A change took effect while the request was being decided.";
}

/** The memory that a decision read has changed since, so it must be made again. */
export class StaleMemory extends StaleEpoch {
  override message = "Other calls kept changing the memory that this one's rules read.";
}

/** Cloudflare's mark on the error of a Durable Object with too long a queue. Trying again would lengthen it. */
export function isOverloaded(error: unknown): boolean {
  return error instanceof Error && "overloaded" in error && error.overloaded === true;
}

/** Tries an idempotent request again after each of the pauses. `request` makes a new stub each time. */
export async function withBackOff<Result>(
  clock: Clock,
  pauses: number[],
  request: () => Promise<Result>,
): Promise<Result> {
  for (const pause of pauses) {
    try {
      return await request();
    } catch (error) {
      if (error instanceof StaleEpoch || isOverloaded(error)) throw error;
    }
    await sleep(clock, pause);
  }
  return request();
}

export interface ShardAddress {
  shard: number;
  /** What the shard must know: every change that the asker decided under, and its credential. Operations that need no lease ignore it. */
  epoch: number;
}

export async function askShard<Name extends keyof ShardOperations>(
  stubs: Stubs,
  { shard, epoch }: ShardAddress,
  name: Name,
  input: ShardInput<Name>,
): Promise<ShardOutput<Name>> {
  return unwrapReply((await stubs.shard(shard).ask(name, input, epoch)) as ShardReply<ShardOutput<Name>>);
}

export function unwrapReply<Value>(reply: ShardReply<Value>): Value {
  if ("stale" in reply) throw new StaleEpoch();
  return reply.value;
}
