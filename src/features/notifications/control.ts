import * as z from "zod";
import type { ControlScope } from "../../kernel/control/scope.ts";
import type { ControlPart } from "../../kernel/feature.ts";
import type { LedgerRecord } from "../../kernel/ledger/follower.ts";
import { notifier } from "./delivery.ts";
import type { NotificationEvent } from "./model/event.ts";
import { outboxSchema, outboxStatus } from "./outbox.ts";

const killDetails = z.object({
  kill_id: z.string(),
  scope: z.string(),
  mode: z.string(),
  reason: z.string(),
});

const policyDetails = z.object({
  version: z.int(),
  policy_hash: z.string(),
  previous_policy_hash: z.string().transform((hash) => hash || null),
});

function controlEvent({ receipt }: LedgerRecord): NotificationEvent | null {
  const { id: receipt_id, operation, requester, details, recorded_at: timestamp } = receipt;
  if (receipt.execution_status !== "succeeded") return null;
  if (operation === "gate.restore.detect")
    return { type: "ledger.restored", timestamp, data: { receipt_id, details } };
  if (operation === "gate.policy.activate") {
    const approvers = receipt.approvals.map(({ approver }) => approver);
    return {
      type: "policy.changed",
      timestamp,
      data: { receipt_id, ...policyDetails.parse(details), by: requester, approvers },
    };
  }
  if (operation !== "gate.kill" && operation !== "gate.kill.release") return null;
  return {
    type: operation === "gate.kill" ? "kill.engaged" : "kill.released",
    timestamp,
    data: { receipt_id, ...killDetails.parse(details), by: requester },
  };
}

const operations = {
  outboxStatus: ({ sql }: ControlScope, receivers: string[]) => outboxStatus(sql, receivers),
};

type Operations = typeof operations;

declare module "../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {}
}

export function notificationsControl(): ControlPart {
  return { operations, schemas: [outboxSchema], follower: notifier(controlEvent) };
}
