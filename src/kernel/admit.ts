import { admissionOf, storeIfOpened } from "./admission.ts";
import { admitInBatch } from "./batching.ts";
import { type Reservation, reserveShared } from "./budgets/reserve.ts";
import { ask, type CallerContext } from "./context.ts";
import type { DecidedCall } from "./decide.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { SECOND } from "./model/time.ts";
import { type Exchange, protocolOf } from "./protocols/protocol.ts";
import { logDecision } from "./refusals.ts";
import { sleep } from "./runtime/clock.ts";
import { logFault } from "./runtime/log.ts";
import { isOverloaded, StaleEpoch, StaleMemory, withBackOff } from "./runtime/stubs.ts";
import { settleUnsent } from "./settle.ts";
import type {
  Admission,
  AdmissionAnswer,
  Admitted,
  Claim,
  Outdated,
  StillRunning,
} from "./shard/admission.ts";
import { openReply, replayedResponse } from "./upstream/kept-reply.ts";

const PAUSES = [20, 200];
const MAX_BATCHED_TEXT = 16 * 1024;
const LOOK_AGAIN_AFTER = 2 * SECOND;
/** How much longer than its timeout an earlier attempt may take to get its receipt. */
const SETTLING = 15 * SECOND;

/** A call that may go out now, once. */
export interface AdmittedCall extends DecidedCall {
  admitted: Admitted;
  receiptId: string;
  exchange: Exchange;
  reservation: Reservation | null;
  /** Only for a call that is traced. */
  sentAt?: number;
}

/** A request that failed may have committed. Admission is idempotent, so a repeat gets the first answer. */
async function askToAdmit(context: CallerContext, admission: Admission): Promise<AdmissionAnswer> {
  const { entry, ruleInputs, drafts } = admission;
  const isLarge =
    drafts.held !== undefined ||
    entry.notes.knowledge !== undefined ||
    (entry.actionText?.length ?? 0) + (ruleInputs?.subjects.length ?? 0) > MAX_BATCHED_TEXT;
  let tries = 0;
  try {
    return await withBackOff(context.clock, PAUSES, () =>
      admitInBatch(context, admission, { alone: ++tries > 1 || isLarge }),
    );
  } catch (error) {
    const isUntouched = tries === 1 && (error instanceof StaleEpoch || isOverloaded(error));
    if (isUntouched) throw error;
    // If a failed request did commit, or still does, this gives its grant and budget back.
    const outcome = { execution_status: "not_executed", refusal: "unavailable" } as const;
    await settleUnsent(context, { id: entry.receipt.id, outcome, actionHash: null, unsent: entry });
    throw error;
  }
}

/** A repeat of a call that is still running waits for it, and is then put to the shard again. */
async function admitWhenSettled(
  context: CallerContext,
  { call, upstream }: DecidedCall,
  admission: Admission,
): Promise<Exclude<AdmissionAnswer, StillRunning | Outdated>> {
  const { clock, caller, signal } = context;
  const deadline =
    clock.now() + (call.collects ? Math.max(call.wait, SECOND) : upstream.settings.timeout + SETTLING);
  for (let patient = true; ; ) {
    const answer = await askToAdmit(context, { ...admission, patient });
    if (isRefusal(answer) || answer.kind === "admitted" || answer.kind === "replay") return answer;
    if (answer.kind === "outdated") throw new StaleMemory();
    const wait = {
      id: answer.id,
      caller: caller.id,
      request: context.id,
      milliseconds: Math.min(LOOK_AGAIN_AFTER, deadline - clock.now()),
    };
    const waited = await ask(context, caller.shard, "awaitAttempt", wait).catch(() => sleep(clock, SECOND));
    patient = !isRefusal(waited) && clock.now() < deadline && !signal.aborted;
  }
}

/** Puts a decided call to the agent's shard, which spends its grant, gives an earlier attempt's reply, or records a refusal. */
export async function admitCall(
  context: CallerContext,
  decided: DecidedCall,
): Promise<AdmittedCall | Response | Refusal> {
  const exchange = await protocolOf(decided.upstream).open(context, decided);
  let admitted: AdmittedCall | undefined;
  let reservation: Reservation | null = null;
  try {
    const claim: Claim = exchange.fault ? { kind: "faulty", refusal: exchange.fault } : decided.claim;
    const admission = admissionOf(context, { ...decided, claim });
    const maySpend =
      decided.decision.decision !== "BLOCK" &&
      ["none", "action", "outside"].includes(claim.kind) &&
      !context.snapshot.killCovering(admission.call);
    if (maySpend) reservation = await reserveShared(context, admission.call, 1, admission.entry.receipt.id);
    const answer = await admitWhenSettled(context, decided, {
      ...admission,
      sharedExceeded: reservation?.exceeded,
      sharedMarks: reservation?.marks,
    });
    const { receipt } = admission.entry;
    if (isRefusal(answer)) {
      logDecision(context.id, { ...receipt, id: answer.receiptId }, answer.refused);
      await storeIfOpened(context, decided, admission, answer);
      return answer;
    }
    logDecision(context.id, receipt, answer.kind === "replay" ? "replayed" : "admitted");
    if (answer.kind === "replay") {
      const kept = await openReply(context, answer).catch((error) => logFault("reply", error));
      const shown = kept && (await exchange.replay(kept));
      return shown
        ? replayedResponse(shown, answer.receiptId)
        : { ...answer.otherwise, receiptId: receipt.id };
    }
    if (exchange.guard) exchange.guard.owner.session = answer.session;
    admitted = {
      ...decided,
      admitted: answer,
      receiptId: receipt.id,
      exchange,
      reservation: answer.isResend ? null : reservation,
      sentAt: admission.entry.notes.span && context.clock.now(),
    };
    return admitted;
  } finally {
    if (!admitted) exchange.close?.();
    if (!admitted?.reservation) await reservation?.giveBack(false);
  }
}
