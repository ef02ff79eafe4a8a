import { admissionOf, draftOf } from "./admission.ts";
import type { Call } from "./call.ts";
import { type Claimed, claimOf } from "./claim.ts";
import { ask, type CallerContext } from "./context.ts";
import { allowanceOf, type Judged, type Judging, judgeCall } from "./judge.ts";
import type { Refusal } from "./model/refusal.ts";
import { logDecision } from "./refusals.ts";
import { StaleEpoch } from "./runtime/stubs.ts";
import { settle } from "./settle.ts";
import type { Admission, Admitted, Query } from "./shard/admission.ts";

const MAX_TRANSPORT_TRIES = 3;
/** A recount and a draft, each at most twice when approvals come and go meanwhile. */
const MAX_ROUNDS = 6;

/** A call that may go out now, once. */
export interface AdmittedCall extends Admitted {
  receiptId: string;
  judged: Judged;
}

/** A request that failed may have committed. Repeating it is harmless, and tells. */
async function askToAdmit(context: CallerContext, admission: Admission): Promise<Admitted | Query | Refusal> {
  for (let failures = 0; ; failures++) {
    try {
      return await ask(context, context.caller.shard, "admit", admission);
    } catch (error) {
      const isStale = error instanceof StaleEpoch;
      if (!isStale && failures + 1 < MAX_TRANSPORT_TRIES) continue;
      // If one of the failed requests did commit, this gives its grant and budget back.
      const outcome = { execution_status: "not_executed", refusal: "unavailable" } as const;
      if (failures > 0) await settle(context, { id: admission.trace.receipt.id, outcome, actionHash: null });
      throw error;
    }
  }
}

/**
 * Judges a described call and puts it to the agent's shard, which spends its grant or records its refusal.
 * `known` is a claim that the call's protocol carries in a way of its own.
 */
export async function admitCall(
  context: CallerContext,
  call: Call,
  judging: Judging,
  known?: Claimed,
): Promise<AdmittedCall | Refusal> {
  let claimed = known ?? (await claimOf(context, call, judging));
  let admission = admissionOf(context, call, claimed);
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const answer = await askToAdmit(context, admission);
    const { receipt } = admission.trace;
    const { judged } = claimed;
    if ("refused" in answer) {
      logDecision(context.id, { ...receipt, id: answer.receiptId }, answer.refused);
      return answer;
    }
    if (answer.kind === "admitted") {
      logDecision(context.id, receipt, "admitted");
      return { ...answer, receiptId: receipt.id, judged };
    }
    if (answer.kind === "needs_draft") {
      admission = {
        ...admission,
        draft: await draftOf(context, call, judged, allowanceOf(judged, answer.decision)),
      };
    } else {
      claimed = { ...claimed, judged: judgeCall(judging, answer.count) };
      admission = admissionOf(context, call, claimed);
    }
  }
  throw new Error("The shard did not come to an answer.");
}
