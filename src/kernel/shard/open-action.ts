import type { Decision } from "../model/policy/decide.ts";
import { sharedHolder } from "../model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { refreshAction } from "./action-status.ts";
import {
  type ActionStatus,
  actionsFor,
  actionTextOf,
  latestActionFor,
  type StoredAction,
  saveAction,
  savePayload,
} from "./actions.ts";
import type { Admission } from "./admission.ts";
import { scheduleRun } from "./auto-runs.ts";
import { summariseRefusal } from "./floods.ts";
import { appendRefusal, type DraftEntry, logRefusal } from "./refusals.ts";
import type { LeasedShard } from "./scope.ts";
import { keepSessionFor } from "./sessions.ts";
import { keptPayload, shareRefusal } from "./share.ts";
import { closedRefusal, repeatRefusal } from "./wording.ts";

/** Beside its receipts, an action is kept only up to this size: an allowed call may not touch R2. */
const MAX_KEPT_ACTION_LENGTH = 64 * 1024;

export function keptActionText(text: string | null): string | null {
  return text !== null && text.length <= MAX_KEPT_ACTION_LENGTH ? text : null;
}

const FIRST_STATUS = { ALLOW: "approved", REQUIRE_APPROVAL: "pending", BLOCK: "blocked" } as const;

/** The entry of a call that belongs to a stored action, whose window is not the one that the Worker assumed. */
export function entryFor(
  { sql }: LeasedShard,
  { receipt, notes }: DraftEntry,
  action: StoredAction,
): DraftEntry {
  return {
    receipt: { ...receipt, action_id: action.id, action_hash: action.actionHash },
    actionText: keptActionText(actionTextOf(sql, action.id)),
    notes,
  };
}

/** The open action that an equal call joins. */
export function joinable(
  shard: LeasedShard,
  admission: Admission,
  status: ActionStatus,
): StoredAction | undefined {
  const { call, intent, allowance, requestedWindow } = admission;
  return actionsFor(shard.sql, call, status)
    .filter(
      (action) =>
        action.intent === intent &&
        action.session === call.session &&
        action.account === call.account &&
        action.count === allowance.count &&
        action.requestedWindow === requestedWindow,
    )
    .map((action) => refreshAction(shard, action))
    .find((action) => action.status === status);
}

function answersRepeats({ snapshot, now }: LeasedShard, { denial }: StoredAction): boolean {
  return denial !== null && now < denial.at + snapshot.policy.settings.deny_for;
}

/** Whatever its intent or count, or a model could ask again by changing a header. */
export function recentDenial(
  shard: LeasedShard,
  { call, formerDigests }: Admission,
): StoredAction | undefined {
  const siblings = call.holder
    ? [...shard.snapshot.principals.values()]
        .filter((one) => sharedHolder(one) === call.holder)
        .map(({ id }) => id)
    : [call.agent];
  return siblings
    .flatMap((agent) =>
      [...formerDigests, call.digest].flatMap((digest) => actionsFor(shard.sql, { agent, digest }, "denied")),
    )
    .findLast((action) => answersRepeats(shard, action));
}

/** An ALLOW that only time has brought, as when a budget has room again, does not outrank a denial. A new policy's does. */
export function denialOfAllowed(
  shard: LeasedShard,
  { assessment, allowance }: Admission,
  earlier: StoredAction[],
): StoredAction | undefined {
  return earlier.findLast(
    (action) =>
      answersRepeats(shard, action) &&
      action.count === allowance.count &&
      action.assessment.policyHash === assessment.policyHash,
  );
}

export function openAction(shard: LeasedShard, admission: Admission, decision: Decision): StoredAction {
  const draft = admission.drafts[decision.decision === "ALLOW" ? "allowed" : "held"];
  if (!draft) throw new Error("The admission has no draft of the action.");
  const { payload: whole, ...fixed } = draft;
  const { now, snapshot, sql } = shard;
  const status = FIRST_STATUS[decision.decision];
  const granted = status === "approved";
  const payload = keptPayload(sql, admission.call.agent, whole);
  const action = saveAction(shard, {
    ...admission.call,
    ...fixed,
    status,
    ...(!payload.body && { storing: true }),
    origin: admission.origin,
    ...(draft.run && {
      runContext: { origin: admission.gatewayOrigin, workId: admission.entry.receipt.work_id ?? null },
    }),
    keyId: admission.keyId,
    intent: admission.intent,
    requestedWindow: admission.requestedWindow,
    reason: admission.entry.notes.reason ?? null,
    repeatOf: latestActionFor(sql, admission.call, "executed")?.id ?? null,
    createdAt: now,
    createdEpoch: snapshot.epoch,
    endsAt: Math.min(draft.expiresAt, now + (granted ? decision.terms.useWithin : decision.terms.expiresIn)),
    decision,
    assessment: admission.assessment,
    approvals: [],
    approvedAt: granted ? now : null,
    approvedEpoch: granted ? snapshot.epoch : null,
    denial: null,
    voidCause: null,
    uses: 0,
    receiptIds: [],
  });
  savePayload(sql, action, payload);
  keepSessionFor(sql, action);
  scheduleRun(shard, action);
  return action;
}

/** Opens an action that cannot run yet, or ever, and records the refusal that says so. */
export function openRefusedAction(shard: LeasedShard, admission: Admission, decision: Decision): Refusal {
  const { call, entry } = admission;
  if (!shard.floods.take(call.agent, shard.now))
    return summariseRefusal(
      shard,
      call.agent,
      refuse(decision.decision === "BLOCK" ? "policy_blocked" : "approval_pending", ""),
    );
  const action = openAction(shard, admission, decision);
  const opened = entryFor(shard, entry, action);
  const details = { ...opened.receipt.details, opened: true, repeat_of: action.repeatOf };
  return appendRefusal(shard, { ...opened, receipt: { ...opened.receipt, details } }, closedRefusal(action));
}

/** A call that needs people and has no grant: it joins an action, meets a denial, or opens a new one. */
export function askPeople(shard: LeasedShard, admission: Admission, decision: Decision): Refusal {
  const entry = {
    ...admission.entry,
    receipt: { ...admission.entry.receipt, policy_decision: decision.decision },
  };
  const earlier =
    joinable(shard, admission, "pending") ??
    recentDenial(shard, admission) ??
    shareRefusal(shard, admission, true);
  if (!earlier) return openRefusedAction(shard, { ...admission, entry }, decision);
  return isRefusal(earlier)
    ? logRefusal(shard, entry, earlier)
    : logRefusal(shard, entryFor(shard, entry, earlier), repeatRefusal(earlier, admission.call));
}
