import type { AdmittedCall } from "./admit.ts";
import { ask, type CallerContext } from "./context.ts";
import { SECOND } from "./model/time.ts";
import { within } from "./runtime/clock.ts";
import { log, logFault } from "./runtime/log.ts";
import { withBackOff } from "./runtime/stubs.ts";
import type { Settlement } from "./shard/settle.ts";

/** They add up to less than the 30 s that the platform gives a request after its reply. */
const PAUSES = [50, 500, 2 * SECOND, 6 * SECOND, 15 * SECOND];
const WAIT_FOR_RECEIPT = SECOND;

/** It never throws: if the shard stays out of reach, its alarm settles the attempt as `unknown`. */
function sendSettlement(context: CallerContext, settlement: Settlement): Promise<void> {
  const { execution_status, refusal } = settlement.outcome;
  // The decision's line said "admitted", and this is not what the agent was told.
  if (refusal)
    log("call_failed", {
      request_id: context.id,
      receipt_id: settlement.id,
      execution_status,
      outcome: refusal,
    });
  return withBackOff(context.clock, PAUSES, () =>
    ask(context, context.caller.shard, "settle", settlement),
  ).catch((error) => logFault("settle", error));
}

/** Waits a moment, so that the use is usually back before the agent can try again, and goes on after that. */
export async function settleUnsent(context: CallerContext, settlement: Settlement): Promise<void> {
  const sent = sendSettlement(context, settlement);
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
  { receiptId, exchange, reservation, sentAt }: AdmittedCall,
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
        sendSettlement(context, { id: receiptId, ...known, times }),
        status >= 400 && status < 500 && reservation?.giveBack(true),
      ]);
    }),
  );
}
