import type { CallNotes } from "../model/ledger/notes.ts";
import { escalate } from "../model/policy/escalate.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { storedAction } from "./actions.ts";
import type { Admission, AdmissionAnswer, Replay, StillRunning } from "./admission.ts";
import { enterSession } from "./briefing.ts";
import { chargesFor, exceededBudgets, marksOf } from "./budgets.ts";
import { summariseRefusal } from "./floods.ts";
import { findGrant } from "./grants.ts";
import { askPeople, entryFor } from "./open-action.ts";
import { logRefusal, recordOnce } from "./refusals.ts";
import { checkRepeat, collectReply, notSentAgain, replayOf, stopOf } from "./retries.ts";
import { whatBecameOf } from "./runs.ts";
import type { LeasedShard } from "./scope.ts";
import { spend } from "./spend.ts";
import { budgetRefusal } from "./wording.ts";

/** Decides whether a judged call may go out, and spends what it uses. Every kind of grant passes here. */
export function admit(shard: LeasedShard, admission: Admission): AdmissionAnswer {
  const { call, claim, decision } = admission;
  const given = answerGivenBefore(shard, admission.entry.receipt.id);
  if (given) return given;
  const barred = enterSession(shard, admission);
  if (barred)
    return isRefusal(barred)
      ? recordOnce(shard, {
          entry: admission.entry,
          refusal: barred,
          repeats: admission.idempotencyKey ? { key: admission.idempotencyKey, digest: call.digest } : null,
        })
      : barred;
  if (claim.kind === "reply") {
    const answer = collectReply(shard, admission, claim.id);
    return claim.purpose === "reply" ? recorded(shard, admission, answer) : answer;
  }

  // A further round belongs to a call that has been charged.
  const charges = claim.kind === "continuation" ? [] : chargesFor(shard, call, 1);
  const exceeded = exceededBudgets(shard, charges, admission.sharedExceeded);
  // A repeat comes first: it must never hear that a call which ran did not.
  const repeat = checkRepeat(shard, admission, escalate(decision, exceeded).decision === "ALLOW");
  if (repeat && (isRefusal(repeat) || repeat.kind !== "repeat")) return recorded(shard, admission, repeat);
  const marks = [...marksOf(charges), ...(admission.sharedMarks ?? [])];
  if (marks.length > 0 && !repeat?.resend) admission.entry.notes.budgets = marks;
  const earlier = repeat ? whatBecameOf(repeat.run) : undefined;
  const refusing = (refusal: Refusal): Refusal => refused(shard, admission, { earlier, ...refusal });

  const grant = repeat?.resend ?? precondition(shard, admission) ?? findGrant(shard, admission, exceeded);
  if (isRefusal(grant)) return refusing(grant);
  // People may let a call go over a budget that asks them. An outside token may not.
  const over =
    !repeat?.resend && exceeded.find((budget) => budget.on_exceed === "BLOCK" || claim.kind === "outside");
  if (over) return refusing(budgetRefusal(over));
  if (!grant) return { ...askPeople(shard, admission, escalate(decision, exceeded)), earlier };

  const objection = shard.parts
    .map((part) => part.checkGrant?.(shard, grant.admission, grant))
    .find(isRefusal);
  if (!objection) return spend(shard, grant, charges, repeat);
  return refusing(
    repeat?.resend && earlier ? notSentAgain(earlier, repeat.run.actionId, objection.detail) : objection,
  );
}

/** A shard request can fail after it has committed, and the Worker then sends it again. */
function answerGivenBefore(shard: LeasedShard, id: string): AdmissionAnswer | null {
  const attempt = shard.attempts.find(id);
  if (attempt) return attempt.admitted;
  const row = shard.ledger.find(id);
  if (!row) return null;
  const { refusal, replayed }: CallNotes = JSON.parse(row.notes ?? "{}");
  if (replayed) return replayOf(shard, replayed, JSON.parse(row.receipt).action_id);
  return (
    refusal ?? refuse("unavailable", "The attempt was closed before it could be sent.", { receiptId: id })
  );
}

/** What stops a call whatever grant it has. */
function precondition(shard: LeasedShard, admission: Admission): Refusal | null {
  const stop = stopOf(shard, admission);
  return stop?.refused !== "killed" && admission.claim.kind === "faulty" ? admission.claim.refusal : stop;
}

/** Gives a refusal or a replay its receipt. A replay's says that nothing was sent, and names the receipt of what was. */
function recorded(
  shard: LeasedShard,
  admission: Admission,
  answer: Replay | StillRunning | Refusal,
): AdmissionAnswer {
  if (isRefusal(answer)) return refused(shard, admission, answer);
  if (answer.kind === "running") return answer;
  const { earlier, actionId } = answer.otherwise;
  const action = actionId ? storedAction(shard.sql, actionId) : undefined;
  const { receipt, actionText, notes } = action ? entryFor(shard, admission.entry, action) : admission.entry;
  if (shard.floods.take(receipt.requester, shard.now) && typeof earlier === "object") {
    const details = { ...receipt.details, replayed: answer.receiptId };
    shard.ledger.append(
      { ...receipt, details },
      { action: actionText, notes: { ...notes, replayed: earlier } },
    );
  } else summariseRefusal(shard, receipt.requester, answer.otherwise);
  return answer;
}

function refused(shard: LeasedShard, { entry, call }: Admission, refusal: Refusal): Refusal {
  const action = refusal.actionId ? storedAction(shard.sql, refusal.actionId) : undefined;
  return logRefusal(shard, action?.digest === call.digest ? entryFor(shard, entry, action) : entry, refusal);
}
