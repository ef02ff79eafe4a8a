import { admissionOf, draftOf } from "../admission.ts";
import type { Call } from "../call.ts";
import { ask, type CallerContext } from "../context.ts";
import { allowanceOf, judgeCall, type RequestedWindow } from "../judge.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { describeCall } from "../pipeline.ts";
import { logDecision, recordRefusal } from "../refusals.ts";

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
  const described = await describeCall(context, call);
  if (isRefusal(described)) return described;
  const judged = judgeCall(described.judging, count);
  let admission = admissionOf(context, call, { judged, claim: { kind: "none" } }, window);
  const { receipt, notes } = admission.trace;
  const { notBefore, expiresAt } = admission.allowance;
  if (expiresAt <= Math.max(notBefore, judged.assessment.at)) {
    const detail = `The action could never run: its window would be from ${timestamp(notBefore)} to ${timestamp(expiresAt)}.`;
    return recordRefusal(context, refuse("bad_request", detail), receipt, notes);
  }

  let answer = await ask(context, context.caller.shard, "propose", admission);
  if (!isRefusal(answer) && answer.kind === "needs_draft") {
    admission = {
      ...admission,
      draft: await draftOf(context, call, judged, allowanceOf(judged, answer.decision, window)),
    };
    answer = await ask(context, context.caller.shard, "propose", admission);
  }
  if (!isRefusal(answer) && answer.kind !== "granted")
    throw new Error("The shard did not come to an answer.");
  logDecision(
    context.id,
    { ...receipt, id: answer.receiptId },
    isRefusal(answer) ? answer.refused : "granted",
  );
  if (!isRefusal(answer)) return answer;
  return answer.actionId ? { actionId: answer.actionId, receiptId: answer.receiptId } : answer;
}
