import { admissionOf, type RequestedWindow, storeIfOpened } from "../admission.ts";
import { reserveShared } from "../budgets/reserve.ts";
import type { Call } from "../call.ts";
import { ask, type CallerContext } from "../context.ts";
import { decideCall } from "../decide.ts";
import { describeCall } from "../describe.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { logDecision, recordRefusal } from "../refusals.ts";
import { StaleMemory } from "../runtime/stubs.ts";

export interface Proposal {
  call: Call;
  count: number;
  window: RequestedWindow;
}

export interface Proposed {
  actionId: string;
  receiptId: string | undefined;
}

/** Makes an action without running it. It may come out approved, pending, denied or blocked. */
export async function proposeAction(
  context: CallerContext,
  { call, count, window }: Proposal,
): Promise<Proposed | Refusal> {
  if (call.run && count > 1)
    return refuse(
      "bad_request",
      "An action that runs on approval runs once. Leave out run or execution_count.",
    );
  const described = await describeCall(context, call);
  if (isRefusal(described)) return described;
  const decided = await decideCall(context, described, count);
  if (isRefusal(decided)) return decided;
  const admission = admissionOf(context, decided, window);
  const { receipt, notes } = admission.entry;
  const { notBefore, expiresAt } = admission.allowance;
  if (expiresAt <= Math.max(notBefore, decided.assessment.at)) {
    const detail = `The action could never run: its window would be from ${timestamp(notBefore)} to ${timestamp(expiresAt)}.`;
    return recordRefusal(context, refuse("bad_request", detail), receipt, notes);
  }
  const shared =
    decided.decision.decision === "BLOCK" ? null : await reserveShared(context, admission.call, count, null);
  const answer = await ask(context, context.caller.shard, "propose", {
    ...admission,
    sharedExceeded: shared?.exceeded,
  });
  if (!isRefusal(answer) && answer.kind === "outdated") throw new StaleMemory();
  const { actionId, receiptId } = answer;
  logDecision(context.id, { ...receipt, id: receiptId }, isRefusal(answer) ? answer.refused : "granted");
  await storeIfOpened(context, decided, admission, answer);
  return actionId ? { actionId, receiptId } : answer;
}
