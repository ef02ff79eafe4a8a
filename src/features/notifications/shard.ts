import type { ShardPart } from "../../kernel/feature.ts";
import type { LedgerRecord } from "../../kernel/ledger/follower.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { timestamp } from "../../kernel/model/time.ts";
import type { Sql } from "../../kernel/runtime/sql.ts";
import { type StoredAction, storedAction } from "../../kernel/shard/actions.ts";
import { unleased } from "../../kernel/shard/scope.ts";
import { notifier } from "./delivery.ts";
import type { ActionData, ActionEventType, NotificationEvent } from "./model/event.ts";
import { eraseMessages, outboxSchema, outboxStatus } from "./outbox.ts";

const CLOSINGS = new Map<string | null, ActionEventType>([
  ["gate.action.deny", "action.denied"],
  ["gate.action.expire", "action.expired"],
  ["gate.action.cancel", "action.cancelled"],
  ["gate.action.void", "action.cancelled"],
  ["gate.action.block", "action.blocked"],
]);

/** Of the receipts of a call that is repeated, only the first has `opened`. */
function eventOf({ operation, refusal, details }: Receipt): ActionEventType | undefined {
  if (refusal !== null)
    return refusal === "approval_pending" && details?.opened ? "action.pending" : undefined;
  if (operation === "gate.action.approve" && details?.status === "approved") return "action.approved";
  return CLOSINGS.get(operation);
}

function actionData(
  type: ActionEventType,
  { receipt, notes }: LedgerRecord,
  action: StoredAction,
): ActionData {
  const { id, agent, operation, target, amount, summary, decision, approvals, createdAt, expiresAt } = action;
  const deciders: Partial<Record<ActionEventType, string[]>> = {
    "action.approved": approvals.map(({ approver }) => approver),
    "action.denied": [receipt.requester],
  };
  // The action may have been approved by now, which moves its own end.
  const ends: Partial<Record<ActionEventType, string>> = {
    "action.pending": timestamp(Math.min(expiresAt, createdAt + decision.terms.expiresIn)),
    "action.approved": timestamp(action.endsAt),
  };
  return {
    receipt_id: receipt.id,
    action_id: id,
    action_hash: action.actionHash,
    agent,
    operation,
    target,
    amount,
    summary,
    risk: { score: decision.risk.score, level: decision.risk.level },
    approvers: decision.requirements.map(({ role, count }) => ({ role, count })),
    ends_at: ends[type] ?? null,
    decided_by: deciders[type] ?? [],
    comment: type === "action.cancelled" ? action.voidCause : (notes.comment ?? null),
  };
}

function shardEvent(record: LedgerRecord, sql: Sql): NotificationEvent | null {
  const { receipt, notes } = record;
  const { id, requester, operation, recorded_at } = receipt;
  if (receipt.execution_status === "unknown" && receipt.supersedes === null) {
    const { target = null, amount = null, summary = null } = notes;
    const data = { receipt_id: id, agent: requester, operation, target, amount, summary };
    return { type: "outcome.unknown", timestamp: recorded_at, data };
  }
  const type = eventOf(receipt);
  const action = type && receipt.action_id !== null && storedAction(sql, receipt.action_id);
  // Nobody is notified of an action that needed no approval.
  if (!type || !action || action.decision.decision === "ALLOW") return null;
  return { type, timestamp: recorded_at, data: actionData(type, record, action) };
}

const operations = { outboxStatus: unleased(({ sql }, receivers: string[]) => outboxStatus(sql, receivers)) };

type Operations = typeof operations;

declare module "../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

export function notificationsShard(): ShardPart {
  return { operations, schemas: [outboxSchema], follower: notifier(shardEvent), erase: eraseMessages };
}
