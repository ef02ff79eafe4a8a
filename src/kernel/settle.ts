import type { AdmittedCall } from "./admit.ts";
import { sendSettlements, settleInBatch } from "./batching.ts";
import type { CallerContext } from "./context.ts";
import { SECOND } from "./model/time.ts";
import { within } from "./runtime/clock.ts";
import { log } from "./runtime/log.ts";
import type { Settlement } from "./shard/settle.ts";

const WAIT_FOR_RECEIPT = SECOND;
/** With a larger reply a settlement goes by itself, so that it delays nobody's admission. */
const MAX_BATCHED_REPLY = 16 * 1024;

/** The decision's log line said "admitted", so a call that then fails needs a line of its own. */
function logFailure(
  context: CallerContext,
  { id, outcome: { execution_status, refusal } }: Settlement,
): void {
  if (refusal)
    log("call_failed", { request_id: context.id, receipt_id: id, execution_status, outcome: refusal });
}

function deliver(context: CallerContext, settlement: Settlement, isUrgent: boolean): Promise<void> {
  logFailure(context, settlement);
  return isUrgent || (settlement.reply?.sealed?.byteLength ?? 0) > MAX_BATCHED_REPLY
    ? sendSettlements(context, [settlement])
    : settleInBatch(context, settlement);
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
