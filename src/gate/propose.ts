import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { timestamp } from "../core/time.ts";
import { admissionOf, draftOf } from "./admission.ts";
import type { Call } from "./call.ts";
import { allowanceOf, judgeCall, type RequestedWindow } from "./judge.ts";
import { describeCall } from "./pass.ts";
import { logDecision, recordRefusal } from "./refusals.ts";
import { ask, type Visit } from "./visit.ts";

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
  visit: Visit,
  { call, count, window }: Proposal,
): Promise<Proposed | Refusal> {
  const described = await describeCall(visit, call);
  if (isRefusal(described)) return described;
  const judged = judgeCall(described.judging, count);
  let admission = admissionOf(visit, call, { judged, claim: { kind: "none" } }, window);
  const { receipt, notes } = admission.trace;
  const { notBefore, expiresAt } = admission.allowance;
  if (expiresAt <= Math.max(notBefore, judged.assessment.at)) {
    const detail = `The action could never run: its window would be from ${timestamp(notBefore)} to ${timestamp(expiresAt)}.`;
    return recordRefusal(visit, refuse("bad_request", detail), receipt, notes);
  }

  let answer = await ask(visit, visit.caller.shard, "propose", admission);
  if (!isRefusal(answer) && answer.kind === "needs_draft") {
    admission = {
      ...admission,
      draft: await draftOf(visit, call, judged, allowanceOf(judged, answer.decision, window)),
    };
    answer = await ask(visit, visit.caller.shard, "propose", admission);
  }
  if (!isRefusal(answer) && answer.kind !== "granted")
    throw new Error("The shard did not come to an answer.");
  logDecision(visit.id, { ...receipt, id: answer.receiptId }, isRefusal(answer) ? answer.refused : "granted");
  if (!isRefusal(answer)) return answer;
  return answer.actionId ? { actionId: answer.actionId, receiptId: answer.receiptId } : answer;
}
