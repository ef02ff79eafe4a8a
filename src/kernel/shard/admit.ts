import { withoutAssertions } from "../model/action/quorum.ts";
import type { CallNotes } from "../model/ledger/notes.ts";
import { escalate } from "../model/policy/escalate.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { ownIssuer } from "../model/token/token.ts";
import { receiptApprovals, voidAction } from "./action-status.ts";
import { storedAction } from "./actions.ts";
import type { Admission, Admitted } from "./admission.ts";
import { findAttempt, openAttempt } from "./attempts.ts";
import { type Charge, chargesFor, exceededBudgets, spendBudgets } from "./budgets.ts";
import { spendCounter } from "./counters.ts";
import { portableBasis } from "./grant-check.ts";
import { findGrant, type Grant } from "./grants.ts";
import { askPeople, entryFor, joinable } from "./open-action.ts";
import { type DraftEntry, logRefusal } from "./refusals.ts";
import { findRun, type RunKey, saveRun } from "./runs.ts";
import type { LeasedShard } from "./scope.ts";
import { alreadyExecuted, blockedRefusal, budgetRefusal, killedRefusal } from "./wording.ts";

/** Decides whether a judged call may go out, and spends what it uses. Every kind of grant passes here. */
export function admit(shard: LeasedShard, admission: Admission): Admitted | Refusal {
  const repeated = answerGivenBefore(shard, admission.entry.receipt.id);
  if (repeated) return repeated;
  const barred = precondition(shard, admission);
  if (barred) return refused(shard, admission, barred);

  // A further round belongs to a call that has been charged.
  const isCharged = admission.claim.kind === "continuation";
  const charges = isCharged ? [] : chargesFor(shard, admission.call.agent, admission.call.subjects, 1);
  const exceeded = exceededBudgets(charges);
  const grant = findGrant(shard, admission, exceeded);
  if (isRefusal(grant)) return refused(shard, admission, grant);
  // People may let a call go over a budget that asks them. An outside token may not.
  const over = exceeded.find((budget) => budget.on_exceed === "BLOCK" || admission.claim.kind === "outside");
  if (over) return refused(shard, admission, budgetRefusal(over));
  if (!grant) return askPeople(shard, admission, escalate(admission.decision, exceeded));
  const unreviewed = shard.parts
    .map((part) => part.checkGrant?.(shard, grant.admission, grant))
    .find(isRefusal);
  return unreviewed ? refused(shard, admission, unreviewed) : spend(shard, grant, charges);
}

/** A shard request can fail after it has committed, and the Worker then sends it again. */
function answerGivenBefore(shard: LeasedShard, id: string): Admitted | Refusal | null {
  const attempt = findAttempt(shard.sql, id);
  if (attempt) return attempt.admitted;
  const row = shard.ledger.find(id);
  if (!row) return null;
  const notes: CallNotes = JSON.parse(row.notes ?? "{}");
  return (
    notes.refusal ??
    refuse("unavailable", "The attempt was closed before it could be sent.", { receiptId: id })
  );
}

function runKeyOf({ call, idempotencyKey }: Admission): RunKey | null {
  return idempotencyKey === null ? null : [call.agent, call.digest, idempotencyKey];
}

/** What stops a call whatever grant it has. A retry of one that ran comes first: it must never hear that it did not. */
function precondition(shard: LeasedShard, admission: Admission): Refusal | null {
  const { call, claim, decision } = admission;
  const runKey = runKeyOf(admission);
  const run = runKey && findRun(shard.sql, runKey);
  if (run) return alreadyExecuted(run.receipt_id, run.action_id);
  const kill = shard.snapshot.killCovering(call);
  if (kill) return killedRefusal(kill);
  if (claim.kind === "faulty") return claim.refusal;
  return decision.decision === "BLOCK" ? blockedRefusal(decision) : null;
}

function refused(shard: LeasedShard, { entry, call }: Admission, refusal: Refusal): Refusal {
  const action = refusal.actionId ? storedAction(shard.sql, refusal.actionId) : undefined;
  return logRefusal(shard, action?.digest === call.digest ? entryFor(shard, entry, action) : entry, refusal);
}

function grantedEntry(
  shard: LeasedShard,
  { admission: { entry }, counter, basis: { approvals, approvedAt } }: Grant,
): DraftEntry {
  const action = counter?.kind === "action" ? counter.action : null;
  const { receipt, ...kept } = action ? entryFor(shard, entry, action) : entry;
  const origin = action && {
    intent_id: action.id,
    requested_at: timestamp(action.createdAt),
    policy_decision: action.decision.decision,
    iss: ownIssuer(shard.snapshot.policy.gateway),
    jti: action.id,
  };
  const approved_at = approvedAt === null ? null : timestamp(approvedAt);
  return {
    ...kept,
    receipt: {
      ...receipt,
      ...origin,
      ...(counter?.kind === "standing" && { details: { ...receipt.details, standing_grant_id: counter.id } }),
      approvals: receiptApprovals(action ? approvals : withoutAssertions(approvals)),
      approved_at,
      executed_at: timestamp(shard.now),
    },
  };
}

function spend(shard: LeasedShard, grant: Grant, charges: Charge[]): Admitted {
  const { admission } = grant;
  const entry = grantedEntry(shard, grant);
  const { id, action_id: actionId = null } = entry.receipt;
  // Or someone could still approve the waiting copy of a call that has run.
  const waiting = grant.counter?.kind === "standing" && joinable(shard, admission, "pending");
  if (waiting) voidAction(shard, waiting, "its call ran under a standing grant");
  const runKey = grant.counter && runKeyOf(admission);
  if (runKey) saveRun(shard.sql, runKey, { receipt_id: id, action_id: actionId }, shard.now);
  const admitted: Admitted = {
    kind: "admitted",
    allowance: grant.allowance,
    actionId,
    subject: admission.decision.subject,
    basis: portableBasis(grant.basis),
  };
  // Durable before the upstream is called: a crash after this ends as an `unknown` receipt, never as a second call.
  openAttempt(shard, {
    trace: entry,
    admitted,
    counter: spendCounter(shard, grant, id),
    spends: spendBudgets(shard, id, charges),
    runKey,
  });
  return admitted;
}
