import { hashJson } from "../model/hash.ts";
import type { Reach } from "../model/kill.ts";
import { type CallOutcome, describeOutcome, outcomeOfReceipt, runningOutcome } from "../model/outcome.ts";
import { dedupeWindow } from "../model/policy/upstream.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { SECOND } from "../model/time.ts";
import { currentAction } from "./action-status.ts";
import { type CallFacts, type StoredAction, storedAction } from "./actions.ts";
import type { Admission, Replay, StillRunning } from "./admission.ts";
import { NO_SUCH_ACTION } from "./approvals.ts";
import { silentAttempts } from "./attempts.ts";
import { dropAutoRun, uncollectedRuns } from "./auto-runs.ts";
import { whyVoid } from "./grant-check.ts";
import { type Grant, grantOf } from "./grants.ts";
import { findReply } from "./replies.ts";
import { findRun, isKeyless, type Run, runKeyOf, whatBecameOf } from "./runs.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { giveUpOn } from "./settle.ts";
import { findStanding } from "./standing/table.ts";
import { blockedRefusal, closedRefusal, killedRefusal } from "./wording.ts";

/** A Worker says every few seconds that a retriable call is running. One that has been silent this long has died. */
const SILENT_FOR = 10 * SECOND;

/** How a call that repeats an earlier one goes on, where it is not answered here. */
export interface Repeat {
  kind: "repeat";
  run: Run;
  /** Set when it is sent again under the first attempt's grant. Otherwise it is a new call. */
  resend?: Grant;
}

/** Of an action's latest attempt. Null before the first. */
export function outcomeOf(
  { attempts, ledger }: ShardScope,
  { receiptIds, outcome }: StoredAction,
): CallOutcome | null {
  const latest = receiptIds.at(-1);
  if (latest && attempts.has(latest)) return runningOutcome(latest);
  if (outcome || !latest) return outcome ?? null;
  const row = ledger.find(`${latest}_late`) ?? ledger.find(latest);
  return row ? outcomeOfReceipt(JSON.parse(row.receipt)) : null;
}

/** Why a repeat is not sent, in the code that is true of the earlier attempt. */
export function notSentAgain(
  earlier: CallOutcome,
  actionId: string | null,
  why = "It was not sent again.",
): Refusal {
  const { ran } = describeOutcome(earlier);
  const more = { earlier, actionId: actionId ?? undefined, facts: { receipt_id: earlier.receipt_id } };
  if (ran === false) return refuse("token_spent", `${why} That attempt used up its grant.`, more);
  return ran
    ? refuse("already_executed", why, more)
    : refuse("outcome_unknown", `${why} Check at the upstream before repeating it.`, more);
}

export function replayOf(
  shard: LeasedShard,
  earlier: CallOutcome,
  actionId: string | null,
): Replay | Refusal {
  const otherwise = notSentAgain(earlier, actionId, "It was not sent again, and its reply is not kept.");
  const receiptId = earlier.receipt_id.replace(/_late$/, "");
  const reply = findReply(shard, receiptId);
  return reply
    ? { kind: "replay", receiptId: earlier.receipt_id, sealed: reply.sealed, otherwise }
    : otherwise;
}

/** A kill or a BLOCK, under which nothing is sent and no stored reply is given. */
export function stopOf({ snapshot }: LeasedShard, { call, claim, decision }: Admission): Refusal | null {
  if (claim.kind === "reply" && claim.purpose === "cancel") return null;
  const kill = snapshot.killCovering(call);
  if (kill) return killedRefusal(kill);
  return decision.decision === "BLOCK" ? blockedRefusal(decision) : null;
}

/** A resend may be the first execution, so it passes the whole check of its grant but the count. Gives why not. */
function resendGrant(shard: LeasedShard, asked: Admission, { resend }: Run): Grant | string {
  const { sql, snapshot, now } = shard;
  const upstream = snapshot.policy.upstreams.get(asked.call.upstream);
  if (!resend || !upstream || dedupeWindow(upstream, asked.call.subjects) === 0)
    return "the upstream is not declared idempotent";
  if (resend.key.startsWith("sha256:") && resend.key !== asked.idempotencyKey)
    return "it needs its first Idempotency-Key";
  if (asked.claim.kind === "faulty") return asked.claim.refusal.detail.replace(/\.$/, "");
  if (now >= resend.until) return "its grant, or the service's memory of its key, has ended";
  const { counter, basis } = resend;
  let grant: Grant = {
    admission: asked,
    allowance: asked.allowance,
    basis,
    counter: counter?.kind === "action" ? null : counter,
  };
  if (counter?.kind === "standing" && findStanding(sql, counter.id)?.revoked !== false)
    return "its standing grant was revoked";
  if (counter?.kind === "action") {
    const action = storedAction(sql, counter.id);
    if (!action || action.erased || action.voidCause)
      return action?.voidCause ?? "its action is no longer kept";
    grant = grantOf(shard, asked, action);
  }
  if (grant.admission.decision.decision === "BLOCK") return "the policy now blocks it";
  return whyVoid(snapshot, grant.admission, grant.basis) ?? grant;
}

/** As much of a call as says what it repeats. */
export interface Repeating extends Pick<Admission, "claim" | "idempotencyKey" | "intent" | "byGateway"> {
  call: Pick<CallFacts, "agent" | "holder" | "session" | "digest" | "upstream"> & {
    subjects: Reach["subjects"];
  };
}

/** Closes an attempt whose Worker should have been heard from, and says whether it did. A task is heard of only when polled. */
export function giveUpIfSilent(shard: LeasedShard, id: string): boolean {
  const isSilent =
    silentAttempts(shard, shard.now - SILENT_FOR).includes(id) && !shard.attempts.find(id)?.task;
  if (isSilent) giveUpOn(shard, id);
  return isSilent;
}

/** The run that a call repeats: by its key, by a reply that waits for it, or as the same keyless request. */
export function repeatedRun(
  shard: LeasedShard,
  admission: Repeating,
): { run: Run; isStrict: boolean } | undefined {
  const { call, claim, idempotencyKey, intent, byGateway } = admission;
  if (claim.kind === "continuation") return undefined;
  const isSame = (run: Run): boolean =>
    run.session === call.session &&
    (claim.kind === "action" ? run.actionId === claim.id : run.intentHash === hashJson(intent));
  const uncollected = byGateway
    ? undefined
    : uncollectedRuns(shard, call).find((run) => isSame(run) || run.key[2] === idempotencyKey);
  if (uncollected) return { run: uncollected, isStrict: true };
  const upstream = shard.snapshot.policy.upstreams.get(call.upstream);
  const mayHaveRun =
    idempotencyKey !== null || (!byGateway && upstream && dedupeWindow(upstream, call.subjects) > 0);
  const run = mayHaveRun ? findRun(shard, [call.agent, call.digest, runKeyOf(admission)]) : undefined;
  if (!run || idempotencyKey !== null) return run && { run, isStrict: false };
  // Without a key, only a call whose outcome is open can be told from a new one, and only while its grant has no use left.
  const isOpen = describeOutcome(whatBecameOf(run)).ran === null && isSame(run);
  const hasUsesLeft = run.actionId !== null && storedAction(shard.sql, run.actionId)?.status === "approved";
  return isOpen && !(run.outcome.running && (hasUsesLeft || !run.actionId))
    ? { run, isStrict: false }
    : undefined;
}

/** Waits for an attempt that is running, unless its Worker has died. Null once it has its receipt. */
function whileRunning(
  shard: LeasedShard,
  admission: Admission,
  earlier: CallOutcome,
  actionId: string | null,
): StillRunning | Replay | Refusal | null {
  const id = earlier.receipt_id;
  // A task may work for long, and whoever repeats its call is given the task.
  if (shard.attempts.find(id)?.task)
    return stopOf(shard, admission) ? notSentAgain(earlier, actionId) : replayOf(shard, earlier, actionId);
  if (shard.attempts.find(id)?.runKey) giveUpIfSilent(shard, id);
  if (!shard.attempts.find(id)) return null;
  return admission.patient
    ? { kind: "running", id }
    : { ...notSentAgain(earlier, actionId), detail: "Ask again shortly.", retryable: true };
}

function answerRepeat(
  shard: LeasedShard,
  admission: Admission,
  run: Run,
  isOutright: boolean,
): Repeat | Replay | Refusal {
  const { actionId } = run;
  const earlier = whatBecameOf(run);
  const { ran } = describeOutcome(earlier);
  const stop = stopOf(shard, admission);
  if (stop)
    return ran === false
      ? { ...stop, earlier }
      : notSentAgain(earlier, actionId, `It was not sent again. ${stop.detail}`);
  if (ran) return replayOf(shard, earlier, actionId);
  if (ran === false)
    return run.returned || isOutright ? { kind: "repeat", run } : replayOf(shard, earlier, actionId);
  const resend = resendGrant(shard, admission, run);
  if (typeof resend !== "string") return { kind: "repeat", run, resend };
  const isNewCall = isKeyless(run)
    ? admission.claim.kind === "none" && run.resend
    : isOutright && !run.resend;
  return isNewCall
    ? { kind: "repeat", run }
    : notSentAgain(earlier, actionId, `It was not sent again, because ${resend}.`);
}

/**
 * Answers a call that repeats an earlier one, or says how it goes on. Null if it repeats none.
 * `isOutright` says whether the policy and the budgets allow it with nobody's approval.
 */
export function checkRepeat(
  shard: LeasedShard,
  admission: Admission,
  isOutright: boolean,
): Repeat | Replay | StillRunning | Refusal | null {
  const found = repeatedRun(shard, admission);
  if (!found) return null;
  const { outcome, actionId, key, session } = found.run;
  if (session !== admission.call.session)
    return refuse(
      "conflict",
      "Another session of this agent has used this Idempotency-Key for the same request. Use a new key.",
      { lead: "NOT SENT" },
    );
  const running = outcome.running && whileRunning(shard, admission, outcome, actionId);
  if (running) return running;
  const run = findRun(shard, key) ?? found.run;
  const answer = answerRepeat(shard, admission, run, isOutright && !found.isStrict);
  const isCollected =
    found.isStrict && !stopOf(shard, admission) && describeOutcome(whatBecameOf(run)).ran !== null;
  if (isCollected && actionId && !run.returned) dropAutoRun(shard.sql, { ...admission.call, id: actionId });
  return answer;
}

/** Answers a request for an action's stored reply. It sends nothing. */
export function collectReply(
  shard: LeasedShard,
  admission: Admission,
  id: string,
): Replay | StillRunning | Refusal {
  const action = currentAction(shard, id);
  if (action?.agent !== admission.call.agent || action.session !== admission.call.session)
    return NO_SUCH_ACTION;
  const latest = outcomeOf(shard, action);
  const stop = stopOf(shard, admission);
  const isPoll = admission.claim.kind === "reply" && admission.claim.purpose === "poll";
  // A kill can be released, so it is no end of a task.
  if (stop && isPoll) return { ...stop, earlier: latest ?? undefined };
  const running = latest?.running && whileRunning(shard, admission, latest, id);
  if (running) return running;
  const earlier = outcomeOf(shard, storedAction(shard.sql, id) ?? action);
  const isDue = action.status === "approved" && action.run;
  if (isDue && !stop && admission.patient) return { kind: "running", id };
  // An attempt that was turned away unread has given its use back.
  if (!earlier || isDue || action.uses === 0) {
    const detail = `The action has not run yet. ${isDue ? "It will run by itself: ask again shortly." : "Execute it, or send the same request again."}`;
    return (
      stop ??
      (action.status === "approved"
        ? refuse("conflict", detail, { actionId: id, ...(isDue && { retryable: true }) })
        : closedRefusal(action))
    );
  }
  if (stop) return notSentAgain(earlier, id, `Its reply is withheld. ${stop.detail}`);
  if (describeOutcome(earlier).ran !== null) dropAutoRun(shard.sql, action);
  return replayOf(shard, earlier, id);
}

/** True once the attempt has its receipt, or the action that was about to run has left that state. */
export function untilSettled(
  { sql, waiters, attempts }: ShardScope,
  { id, milliseconds }: { id: string; milliseconds: number },
): Promise<boolean> {
  return waiters.until(
    id,
    milliseconds,
    () =>
      (!attempts.has(id) || attempts.find(id)?.task !== undefined) &&
      storedAction(sql, id)?.status !== "approved",
  );
}
