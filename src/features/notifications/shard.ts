import type { ShardPart } from "../../kernel/feature.ts";
import type { LedgerRecord } from "../../kernel/ledger/follower.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { describeOutcome, outcomeOfReceipt, outcomeSentence } from "../../kernel/model/outcome.ts";
import { timestamp } from "../../kernel/model/time.ts";
import type { Sql } from "../../kernel/runtime/sql.ts";
import { type StoredAction, storedAction } from "../../kernel/shard/actions.ts";
import { unleased } from "../../kernel/shard/scope.ts";
import { notifier } from "./delivery.ts";
import { callEvents, moneyOf } from "./model/call-events.ts";
import type { ActionData, ActionEventType, NotificationEvent } from "./model/event.ts";
import { eraseMessages, outboxSchema, outboxStatus } from "./outbox.ts";

const ACTION_CHANGES = new Map<string | null, ActionEventType>([
  ["gate.action.withdraw", "action.withdrawn"],
  ["gate.action.deny", "action.denied"],
  ["gate.action.expire", "action.expired"],
  ["gate.action.cancel", "action.cancelled"],
  ["gate.action.void", "action.cancelled"],
  ["gate.action.block", "action.blocked"],
]);

/** Of the receipts of a call that is repeated, only the first has `opened`. */
function eventOf({
  operation,
  operation_type,
  execution_status,
  refusal,
  details,
}: Receipt): ActionEventType | undefined {
  if (operation_type !== null && execution_status !== "not_executed") return "action.executed";
  if (refusal !== null)
    return refusal === "approval_pending" && details?.opened ? "action.pending" : undefined;
  if (operation === "gate.action.approve" && details?.status === "approved") return "action.approved";
  return ACTION_CHANGES.get(operation);
}

function outcomeData(receipt: Receipt): ActionData["outcome"] {
  const outcome = outcomeOfReceipt(receipt);
  const { ran, label } = describeOutcome(outcome);
  return { ...outcome, ran, label, text: outcomeSentence(outcome) };
}

function actionData(
  type: ActionEventType,
  { receipt, notes }: LedgerRecord,
  action: StoredAction,
): ActionData {
  const { id, agent, operation, target, summary, decision, approvals, createdAt, expiresAt } = action;
  const deciders: Partial<Record<ActionEventType, string[]>> = {
    // An approval may have been withdrawn by now.
    "action.approved": [...new Set([...approvals.map(({ approver }) => approver), receipt.requester])],
    "action.withdrawn": [receipt.requester],
    "action.executed": receipt.approvals.map(({ approver }) => approver),
    "action.denied": [receipt.requester],
  };
  // The action may have been approved by now, which moves its own end.
  const ends: Partial<Record<ActionEventType, string>> = {
    "action.pending": timestamp(Math.min(expiresAt, createdAt + decision.terms.expiresIn)),
    "action.approved": timestamp(action.endsAt),
    "action.withdrawn": timestamp(action.endsAt),
  };
  // A look-up can give a smaller amount at the call than the one that was approved.
  const sent = type === "action.executed" && notes.amount !== undefined ? notes.amount : action.amount;
  return {
    receipt_id: receipt.id,
    action_id: id,
    action_hash: action.actionHash,
    agent,
    operation,
    target,
    ...moneyOf(sent, action),
    summary,
    intent: action.intent,
    reason: action.reason,
    run: action.run ?? null,
    ...(type === "action.executed" && { outcome: outcomeData(receipt) }),
    risk: { score: decision.risk.score, level: decision.risk.level },
    approvers: decision.requirements.map(({ role, count, owner }) => ({
      role,
      count,
      ...(owner === "only" && { owner_only: true }),
    })),
    ends_at: ends[type] ?? null,
    decided_by: deciders[type] ?? [],
    comment: type === "action.cancelled" ? action.voidCause : (notes.comment ?? null),
  };
}

function actionEvents(record: LedgerRecord, sql: Sql): NotificationEvent[] {
  const { receipt } = record;
  const type = eventOf(receipt);
  const action = type && receipt.action_id !== null && storedAction(sql, receipt.action_id);
  // Nobody is notified of an action that needed no approval, unless the gateway was left to run it.
  if (!type || !action || (action.decision.decision === "ALLOW" && !action.run)) return [];
  const isSummaryFromFacts = action.fromFacts?.includes("summary") ?? false;
  return [
    { type, timestamp: receipt.recorded_at, data: actionData(type, record, action), isSummaryFromFacts },
  ];
}

const operations = { outboxStatus: unleased(({ sql }, receivers: string[]) => outboxStatus(sql, receivers)) };

type Operations = typeof operations;

declare module "../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

export function notificationsShard(): ShardPart {
  return {
    operations,
    schemas: [outboxSchema],
    follower: notifier((record, sql, policy) => [
      ...actionEvents(record, sql),
      ...callEvents(record, policy),
    ]),
    erase: eraseMessages,
  };
}
