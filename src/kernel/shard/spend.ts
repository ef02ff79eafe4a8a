import { withoutAssertions } from "../model/action/quorum.ts";
import { hashJson } from "../model/hash.ts";
import { isWrite } from "../model/kill.ts";
import { runningOutcome } from "../model/outcome.ts";
import { dedupeWindow } from "../model/policy/upstream.ts";
import { MINUTE, timestamp } from "../model/time.ts";
import { ownIssuer } from "../model/token/token.ts";
import { receiptApprovals, voidAction } from "./action-status.ts";
import type { Admitted } from "./admission.ts";
import { awaitCollection, dropAutoRun } from "./auto-runs.ts";
import { type Charge, spendBudgets } from "./budgets.ts";
import { listReceipt, spendCounter } from "./counters.ts";
import { portableBasis } from "./grant-check.ts";
import type { Grant } from "./grants.ts";
import { announceWriter } from "./memory.ts";
import { entryFor, joinable } from "./open-action.ts";
import type { DraftEntry } from "./refusals.ts";
import type { Repeat } from "./retries.ts";
import { type Resend, type Run, roundKeyOf, runKeyOf, saveRun, whatBecameOf } from "./runs.ts";
import type { LeasedShard } from "./scope.ts";
import { endOf, findStanding } from "./standing/table.ts";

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

/** Until when a request may be sent again under its grant, if its upstream deduplicates. */
function resendUntil(
  { sql, snapshot, now }: LeasedShard,
  { admission: { call }, allowance, counter }: Grant,
): number | null {
  const upstream = snapshot.policy.upstreams.get(call.upstream);
  const window =
    upstream && call.subjects.some(({ type }) => isWrite(type)) ? dedupeWindow(upstream, call.subjects) : 0;
  if (window === 0) return null;
  const standing = counter?.kind === "standing" && findStanding(sql, counter.id);
  const grantEnd =
    counter?.kind === "action"
      ? counter.action.endsAt
      : standing
        ? endOf(standing)
        : counter
          ? allowance.expiresAt
          : Number.POSITIVE_INFINITY;
  // A request takes a while to arrive, and must not do so after the service has forgotten its key.
  return Math.min(grantEnd, now + window - Math.min(window / 10, 5 * MINUTE));
}

/** The record by which a retry finds this attempt. Null if none could. */
function runOf(
  shard: LeasedShard,
  grant: Grant,
  admitted: Pick<Run, "actionId" | "outcome"> & Pick<Resend, "basis" | "counter">,
  earlier: Run | undefined,
): Run | null {
  const { call, claim, idempotencyKey, intent, byGateway } = grant.admission;
  const { basis, counter, ...attempt } = admitted;
  const until = claim.kind === "continuation" ? null : resendUntil(shard, grant);
  const isKeyed =
    idempotencyKey !== null && (counter !== null || call.subjects.some(({ type }) => isWrite(type)));
  const round = claim.kind === "continuation" ? roundKeyOf(claim) : null;
  if (!isKeyed && !byGateway && !round && !(counter && until)) return null;
  const before = earlier && whatBecameOf(earlier);
  return {
    ...attempt,
    key: [call.agent, call.digest, round ?? runKeyOf(grant.admission)],
    session: call.session,
    intentHash: hashJson(intent),
    isAllowed: counter === null,
    ranAt: shard.now,
    ...(idempotencyKey !== null && before?.execution_status === "unknown" && { doubt: before }),
    ...(until && {
      resend: { until, key: idempotencyKey ?? `countersign-${attempt.outcome.receipt_id}`, basis, counter },
    }),
  };
}

/** Spends a grant and its budgets, and records the attempt. A resend spends nothing. */
export function spend(shard: LeasedShard, grant: Grant, charges: Charge[], repeat: Repeat | null): Admitted {
  const { admission } = grant;
  const entry = grantedEntry(shard, grant);
  const { id, action_id: actionId = null } = entry.receipt;
  const resent = repeat?.resend && repeat.run;
  // Or someone could still approve the waiting copy of a call that has run.
  const standing = grant.counter?.kind === "standing" && grant.counter;
  const waiting = standing && joinable(shard, admission, "pending");
  if (waiting) {
    const sent = { ...waiting, standingGrantId: standing.id, receiptIds: [id] };
    voidAction(shard, sent, "its call ran under a standing grant");
  }

  const basis = portableBasis(grant.basis);
  const counter = resent ? null : spendCounter(shard, grant, id);
  const outcome = runningOutcome(id);
  const run = resent
    ? { ...resent, outcome, doubt: whatBecameOf(resent) }
    : runOf(shard, grant, { actionId, outcome, basis, counter }, repeat?.run);
  if (run) saveRun(shard.sql, run);
  const action = grant.counter?.kind === "action" ? grant.counter.action : null;
  if (action && resent) listReceipt(shard, action, id);
  if (action && admission.byGateway && run) awaitCollection(shard, action, run.key[2]);
  else if (action?.run) dropAutoRun(shard.sql, action);

  const key = run?.resend?.key;
  const admitted: Admitted = {
    kind: "admitted",
    session: admission.call.session,
    allowance: grant.allowance,
    actionId,
    subject: admission.decision.subject,
    basis,
    isRetriable: run !== null && admission.claim.kind !== "continuation",
    ...(resent && { isResend: true }),
    isResendable:
      key !== undefined && (admission.idempotencyKey === null || admission.idempotencyKey === key),
    ...(key !== undefined && key !== admission.idempotencyKey && { key }),
    ...(repeat && { earlier: whatBecameOf(repeat.run) }),
  };
  const { policy } = shard.snapshot;
  if (policy.remembers)
    announceWriter(
      shard.sql,
      id,
      admission.call,
      admission.call.subjects.flatMap(({ operation }) => [
        ...(policy.declared(operation)?.remember.keys() ?? []),
      ]),
    );
  // Durable before the upstream is called: a crash after this ends as an `unknown` receipt, never as a second call.
  shard.attempts.put(
    {
      ...(policy.remembers && { mayRemember: true }),
      trace: entry,
      admitted,
      counter,
      spends: resent ? [] : spendBudgets(shard, id, charges),
      runKey: run?.key ?? null,
      resends: resent ? whatBecameOf(resent).receipt_id : undefined,
    },
    shard.now,
  );
  return admitted;
}
