import type { Receipt } from "../model/ledger/receipt.ts";
import { escalate } from "../model/policy/escalate.ts";
import { isRefusal, type Refusal } from "../model/refusal.ts";
import { ACTION_STATUSES, actionsFor, type StoredAction } from "./actions.ts";
import type { Admission, Outdated } from "./admission.ts";
import { enterSession } from "./briefing.ts";
import { chargesFor, exceededBudgets } from "./budgets.ts";
import {
  askPeople,
  denialOfAllowed,
  entryFor,
  joinable,
  openAction,
  openRefusedAction,
} from "./open-action.ts";
import { logRefusal } from "./refusals.ts";
import type { LeasedShard } from "./scope.ts";
import { shareRefusal } from "./share.ts";
import { budgetRefusal, killedRefusal, repeatRefusal } from "./wording.ts";

export interface Granted {
  kind: "granted";
  actionId: string;
  receiptId: string;
}

function granted(shard: LeasedShard, admission: Admission, action: StoredAction, opened = false): Granted {
  const { receipt, actionText, notes } = entryFor(shard, admission.entry, action);
  const details = opened ? { ...receipt.details, opened } : receipt.details;
  shard.ledger.append({ ...receipt, details: details ?? null }, { action: actionText, notes });
  return { kind: "granted", actionId: action.id, receiptId: receipt.id };
}

/** Makes an action without running it. One that is pending, denied or blocked comes back as the refusal that names it. */
export function propose(shard: LeasedShard, admission: Admission): Granted | Outdated | Refusal {
  const { call, entry, allowance, origin } = admission;
  const earlier = shard.ledger.find(entry.receipt.id);
  if (earlier) {
    const { action_id }: Receipt = JSON.parse(earlier.receipt);
    return (
      JSON.parse(earlier.notes ?? "{}").refusal ?? {
        kind: "granted",
        actionId: action_id,
        receiptId: earlier.id,
      }
    );
  }
  const barred = enterSession(shard, admission);
  if (barred) return isRefusal(barred) ? logRefusal(shard, entry, barred) : barred;
  // An intake conversation ends in one action, however often its last answer arrives.
  const made =
    origin &&
    ACTION_STATUSES.flatMap((status) => actionsFor(shard.sql, call, status)).find(
      ({ intent }) => intent === admission.intent,
    );
  if (made) return granted(shard, admission, made);
  const kill = shard.snapshot.killCovering(call);
  if (kill) return logRefusal(shard, entry, killedRefusal(kill));
  if (admission.decision.decision === "BLOCK") return openRefusedAction(shard, admission, admission.decision);

  const exceeded = exceededBudgets(shard, chargesFor(shard, call, allowance.count), admission.sharedExceeded);
  const over = exceeded.find((budget) => budget.on_exceed === "BLOCK");
  if (over) return logRefusal(shard, entry, budgetRefusal(over));
  const decision = escalate(admission.decision, exceeded);
  if (decision.decision === "ALLOW") {
    const denied = denialOfAllowed(shard, admission, actionsFor(shard.sql, call, "denied"));
    if (denied) return logRefusal(shard, entryFor(shard, entry, denied), repeatRefusal(denied, call));
    const full = shareRefusal(shard, admission, false);
    if (full) return logRefusal(shard, entry, full);
    return granted(shard, admission, openAction(shard, admission, decision), true);
  }
  const approved = joinable(shard, admission, "approved");
  return approved && approved.approvals.length > 0
    ? granted(shard, admission, approved)
    : askPeople(shard, admission, decision);
}
