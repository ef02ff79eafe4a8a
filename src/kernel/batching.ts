// Under load, one request to a shard takes several admissions and settlements. Each is idempotent. One that
// waits has a timer of its own, and a settlement that is taken along is its carrier's to deliver.
import { type CallerContext, epochOf } from "./context.ts";
import { SECOND } from "./model/time.ts";
import { sleep, within } from "./runtime/clock.ts";
import { logFault } from "./runtime/log.ts";
import { type ShardInput, type ShardOutput, unwrapReply, withBackOff } from "./runtime/stubs.ts";
import type { Admission, AdmissionAnswer } from "./shard/admission.ts";
import type { BatchReply, ShardReply, ShardRequest } from "./shard/scope.ts";
import type { Settlement } from "./shard/settle.ts";

/** Together under the 30 s that `waitUntil` allows. */
const SETTLE_PAUSES = [50, 500, 2 * SECOND, 6 * SECOND, 15 * SECOND];
/** How long a settlement waits for an admission that is going to its shard anyway. */
const SETTLEMENT_WAITS = 10;
/** An admission waits only behind this many requests, and then only for so long. */
const OPEN_REQUESTS = 2;
const ADMISSION_WAITS = 50;
/** How long an admission waits for the request that took it along. */
const ANSWER_WITHIN = 5 * SECOND;
const MAX_BATCH = 64;

interface WaitingAdmission {
  request: ShardRequest;
  /** Null tells it to send the next batch itself. */
  resolve(reply: ShardReply<AdmissionAnswer> | null): void;
  reject(error: unknown): void;
}

/** What one isolate has for one shard. */
export interface ShardBatch {
  settlements: Settlement[];
  admissions: WaitingAdmission[];
  open: Set<object>;
}

function batchOf({ batches, caller }: CallerContext): ShardBatch {
  const batch = batches.get(caller.shard) ?? { settlements: [], admissions: [], open: new Set() };
  batches.set(caller.shard, batch);
  return batch;
}

const settling = (input: Settlement): ShardRequest => ({ name: "settle", input, epoch: 0 });

/** It never throws: if the shard stays out of reach, its alarm settles the attempts as `unknown`. */
export async function sendSettlements(
  context: CallerContext,
  [first, ...others]: Settlement[],
): Promise<void> {
  if (!first) return;
  await withBackOff(context.clock, SETTLE_PAUSES, async () => {
    const shard = context.stubs.shard(context.caller.shard);
    const { carried = [] } = (await shard.ask("settle", first, 0, others.map(settling))) as BatchReply<void>;
    if (carried.includes(null)) throw new Error("The shard could not record a settlement.");
  }).catch((error) => logFault("settle", error));
}

export async function settleInBatch(context: CallerContext, settlement: Settlement): Promise<void> {
  const batch = batchOf(context);
  if (batch.settlements.push(settlement) < MAX_BATCH) await sleep(context.clock, SETTLEMENT_WAITS);
  if (batch.settlements.includes(settlement)) await sendSettlements(context, batch.settlements.splice(0));
}

/** Asks the caller's shard, and takes along what waits for it: this request then answers or resends those. */
export async function askWithBatch<Name extends "admit" | "recordRefusal">(
  context: CallerContext,
  name: Name,
  input: ShardInput<Name>,
  mostAdmissions = MAX_BATCH,
): Promise<ShardOutput<Name>> {
  const batch = batchOf(context);
  const [admissions, settlements] = [batch.admissions.splice(0, mostAdmissions), batch.settlements.splice(0)];
  const others = [...settlements.map(settling), ...admissions.map(({ request }) => request)];
  let carried: BatchReply<unknown>["carried"];
  let fault: unknown;
  batch.open.add(input);
  try {
    const shard = context.stubs.shard(context.caller.shard);
    const reply = (await shard.ask(name, input, epochOf(context), others)) as BatchReply<ShardOutput<Name>>;
    carried = reply.carried;
    return unwrapReply(reply);
  } catch (error) {
    fault = carried ? undefined : error;
    throw error;
  } finally {
    batch.open.delete(input);
    batch.admissions.shift()?.resolve(null);
    for (const [index, { resolve, reject }] of admissions.entries()) {
      const reply = carried?.[settlements.length + index];
      if (reply) resolve(reply as ShardReply<AdmissionAnswer>);
      else reject(fault ?? new Error("The shard could not answer an admission."));
    }
    const unsettled = settlements.filter((_, index) => !carried?.[index]);
    if (unsettled.length > 0) context.waitUntil(sendSettlements(context, unsettled));
  }
}

/** One try. A large admission, or a further try, joins no others, so that it cannot delay or fail them. */
export async function admitInBatch(
  context: CallerContext,
  admission: Admission,
  { alone }: { alone: boolean },
): Promise<AdmissionAnswer> {
  if (alone) return askWithBatch(context, "admit", admission, 0);
  const batch = batchOf(context);
  if (batch.open.size < OPEN_REQUESTS) return askWithBatch(context, "admit", admission);

  const { promise, ...answer } = Promise.withResolvers<ShardReply<AdmissionAnswer> | null>();
  const waiting = { request: { name: "admit", input: admission, epoch: epochOf(context) }, ...answer };
  batch.admissions.push(waiting);
  let reply = await within(context.clock, ADMISSION_WAITS, promise);
  if (reply === undefined && batch.admissions.includes(waiting)) {
    batch.admissions.splice(batch.admissions.indexOf(waiting), 1);
    // A cancelled request runs no clean-up, and would count as open for ever.
    batch.open.clear();
    reply = null;
  }
  if (reply === undefined) reply = await within(context.clock, ANSWER_WITHIN, promise);
  if (reply === undefined) throw new Error("The request that carried an admission got no answer.");
  return reply ? unwrapReply(reply) : askWithBatch(context, "admit", admission);
}
