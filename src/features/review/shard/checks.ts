import type { Decision } from "../../../kernel/model/policy/decide.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import type { Admission } from "../../../kernel/shard/admission.ts";
import type { Grant } from "../../../kernel/shard/grants.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import { checkEvidence, type EvidenceFacts, soundItems } from "../model/controls/evidence.ts";
import { checkIndependence } from "../model/controls/independence.ts";
import { checkMonitoring } from "../model/controls/monitoring.ts";
import type { ControlResult } from "../model/findings.ts";
import { accepted, type Evidence } from "../model/statements.ts";
import { reviewerEvidenceOn } from "./evidence.ts";
import { currentEvents } from "./heartbeats.ts";

export function evidenceFacts(
  { actionHash, digest }: StoredAction,
  items: Evidence[],
  now: number,
): EvidenceFacts {
  return {
    items: items.map(accepted),
    cites: [],
    actionHash,
    requestDigest: digest,
    now,
    required: false,
    edited: false,
  };
}

function failureOf({ status, reason }: ControlResult): string | null {
  return status === "FAIL" ? reason : null;
}

function reviewersFailure(
  { sql, snapshot, now }: LeasedShard,
  action: StoredAction,
  required: number,
): string | null {
  const { evidence, reviewers } = reviewerEvidenceOn(sql, snapshot, action);
  const facts = evidenceFacts(action, evidence, now);
  return (
    failureOf(checkEvidence(facts)) ??
    failureOf(
      checkIndependence({ required, reviewers, items: soundItems(facts), vouched: true, edited: false }),
    )
  );
}

/** The window is left open here, as the action's status and its grant enforce that. */
function monitoringFailure(
  shard: LeasedShard,
  agent: string,
  { monitorEvery: every }: Decision,
): string | null {
  if (every === null) return null;
  const events = currentEvents(shard, agent, every).map(accepted);
  const window = { notBefore: 0, expiresAt: Infinity, mayBeEarly: false };
  return failureOf(
    checkMonitoring({ ...window, agent, every, events, now: shard.now, clockVouched: true, edited: false }),
  );
}

/**
 * Why a pending action's review is BLOCKED, by the three controls that can fail here: its assessment
 * has only just been made, and binding and replay do not apply yet.
 */
export function checkReviewedApproval(shard: LeasedShard, action: StoredAction): Refusal | null {
  const { decision, agent, id } = action;
  const failure =
    reviewersFailure(shard, action, decision.reviewers) ?? monitoringFailure(shard, agent, decision);
  if (!failure) return null;
  return refuse("conflict", `The action cannot be approved while its review is BLOCKED. ${failure}`, {
    actionId: id,
  });
}

/** What stops a call that has its grant: stale monitoring, or reviewers' support that no longer holds. */
export function checkReviewedGrant(
  shard: LeasedShard,
  { call, claim, decision }: Admission,
  { counter }: Grant,
): Refusal | null {
  const action = counter?.kind === "action" ? counter.action : null;
  const more = { actionId: action?.id };
  const stale = monitoringFailure(shard, call.agent, decision);
  if (stale)
    return refuse("monitor_stale", `This call runs only while its agent is monitored. ${stale}`, more);
  if (action) {
    const failure = reviewersFailure(shard, action, decision.reviewers);
    return failure === null
      ? null
      : refuse("policy_blocked", `The action's review is BLOCKED. ${failure}`, more);
  }
  // A further round of a call had its reviewers when it was first admitted.
  const unreviewed = decision.reviewers > 0 && claim.kind !== "continuation";
  return unreviewed
    ? refuse("policy_blocked", "Reviewers vouch for one exact action, and this call has none.")
    : null;
}
