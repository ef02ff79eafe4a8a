import type { AdmittedCall } from "./admit.ts";
import { ask, type CallerContext } from "./context.ts";
import { SECOND } from "./model/time.ts";
import { sleep, within } from "./runtime/clock.ts";
import { log, logFault } from "./runtime/log.ts";
import { withBackOff } from "./runtime/stubs.ts";
import type { Settlement } from "./shard/settle.ts";

/** They add up to less than the 30 s that the platform gives a request after its reply. */
const PAUSES = [50, 500, 2 * SECOND, 6 * SECOND, 15 * SECOND];
const WAIT_FOR_RECEIPT = SECOND;

/** How long a settlement waits for an admission that is going to its shard anyway. */
const WAIT_FOR_CARRIER = 10;
/** With a larger reply it goes by itself, so that it delays nobody's admission. */
const MAX_CARRIED_REPLY = 16 * 1024;
const MAX_CARRIED = 64;

/** The decision's line said "admitted", and this is not what the agent was told. */
function logFailure(
  context: CallerContext,
  { id, outcome: { execution_status, refusal } }: Settlement,
): void {
  if (refusal)
    log("call_failed", { request_id: context.id, receipt_id: id, execution_status, outcome: refusal });
}

/** It never throws: if the shard stays out of reach, its alarm settles the attempts as `unknown`. */
async function sendSettlements(context: CallerContext, [first, ...others]: Settlement[]): Promise<void> {
  if (first)
    await withBackOff(context.clock, PAUSES, () =>
      ask(context, context.caller.shard, "settle", first, others),
    ).catch((error) => logFault("settle", error));
}

function takeUnsettled({ unsettled, caller }: CallerContext): Settlement[] {
  const taken = unsettled.get(caller.shard) ?? [];
  unsettled.delete(caller.shard);
  return taken;
}

/** Makes a request that carries the waiting settlements. They are this request's to deliver from then on. */
export async function carrying<Answer>(
  context: CallerContext,
  request: (carried: Settlement[]) => Promise<Answer>,
): Promise<Answer> {
  const carried = takeUnsettled(context);
  try {
    return await request(carried);
  } catch (error) {
    context.waitUntil(sendSettlements(context, carried));
    throw error;
  }
}

/** Under load a settlement costs no request of its own. Each keeps a timer, so none depends on another's request. */
async function deliver(context: CallerContext, settlement: Settlement, isUrgent: boolean): Promise<void> {
  const { unsettled, caller, clock } = context;
  logFailure(context, settlement);
  if (isUrgent || (settlement.reply?.sealed?.byteLength ?? 0) > MAX_CARRIED_REPLY)
    return sendSettlements(context, [settlement]);
  const waiting = unsettled.get(caller.shard) ?? [];
  unsettled.set(caller.shard, waiting);
  if (waiting.push(settlement) < MAX_CARRIED) await sleep(clock, WAIT_FOR_CARRIER);
  if (unsettled.get(caller.shard) === waiting) await sendSettlements(context, takeUnsettled(context));
}

/** Waits a moment, so that the use is usually back before the agent can try again, and goes on after that. */
export async function settleUnsent(context: CallerContext, settlement: Settlement): Promise<void> {
  logFailure(context, settlement);
  const sent = sendSettlements(context, [settlement]);
  context.waitUntil(sent);
  await within(context.clock, WAIT_FOR_RECEIPT, sent);
}

export type Ending = Omit<Settlement, "id">;

/**
 * Has the shard sign the call's receipt. A reply does not wait for that, but a call that never left does,
 * so that its grant is back before the agent can try again.
 */
export async function settleCall(
  context: CallerContext,
  { receiptId, exchange, reservation, sentAt, admitted }: AdmittedCall,
  ending: Ending | Promise<Ending>,
): Promise<void> {
  if (!(ending instanceof Promise)) {
    exchange.close?.();
    await reservation?.giveBack(ending.outcome.execution_status !== "not_executed");
    return settleUnsent(context, { id: receiptId, ...ending });
  }
  context.waitUntil(
    ending.then((known) => {
      exchange.close?.();
      const status = known.outcome.upstream_status ?? 0;
      const times = sentAt === undefined ? undefined : { sentAt, endedAt: context.clock.now() };
      return Promise.all([
        // An action shows its outcome, which its agent may read at once.
        deliver(context, { id: receiptId, ...known, times }, admitted.actionId !== null),
        status >= 400 && status < 500 && reservation?.giveBack(true),
      ]);
    }),
  );
}
