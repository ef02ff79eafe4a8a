import type { Entry } from "./entry.ts";
import type { Receipt } from "./receipt.ts";

// OCSF's class API Activity, with the profile security_control.

const CLASS = 6003;
const OTHER = 99;
const ACTIVITIES = new Map([
  ["create", 1],
  ["read", 2],
  ["update", 3],
  ["delete", 4],
]);
const RISK_LEVELS = ["LOW", "MEDIUM", "HIGH", "CRITICAL"];
const STATUSES = { unknown: 0, succeeded: 1, failed: 2, not_executed: 2 } as const;
const ACTIONS = { allowed: 1, denied: 2 } as const;
const DISPOSITIONS = { allowed: 1, blocked: 2, approved: 8, delayed: 14, rejected: 25 } as const;
const SEVERITIES = { informational: 1, low: 2, medium: 3 } as const;

function dispositionOf({ refusal, approvals, operation }: Receipt): keyof typeof DISPOSITIONS {
  if (refusal === "approval_pending") return "delayed";
  if (refusal === "approval_denied" || (operation === "gate.action.deny" && !refusal)) return "rejected";
  // An unknown outcome is reported as a refusal, but the call was let through.
  if (refusal && refusal !== "outcome_unknown") return "blocked";
  return approvals.length > 0 ? "approved" : "allowed";
}

/** The event is a mapping, and not signed: `unmapped` says which entry proves it. */
export function ocsfEvent(entry: Entry, receipt: Receipt, target?: string | null): object {
  const { operation, operation_type, requester, execution_status, risk_level, upstream_status } = receipt;
  const activity_id = ACTIVITIES.get(operation_type ?? "") ?? OTHER;
  const disposition = dispositionOf(receipt);
  const isAllowed = disposition === "allowed" || disposition === "approved";
  const notable = disposition === "blocked" ? SEVERITIES.low : SEVERITIES.informational;
  return {
    category_uid: 6,
    class_uid: CLASS,
    activity_id,
    activity_name: activity_id === OTHER ? (operation_type ?? "administer") : undefined,
    type_uid: CLASS * 100 + activity_id,
    time: Date.parse(receipt.recorded_at),
    severity_id: execution_status === "unknown" ? SEVERITIES.medium : notable,
    status_id: STATUSES[execution_status],
    status_code: receipt.refusal ?? execution_status,
    action_id: isAllowed ? ACTIONS.allowed : ACTIONS.denied,
    disposition_id: DISPOSITIONS[disposition],
    risk_score: receipt.risk_score ?? undefined,
    risk_level_id: risk_level ? RISK_LEVELS.indexOf(risk_level) + 1 : undefined,
    policy: receipt.policy_hash ? { uid: receipt.policy_hash } : undefined,
    actor: { user: { uid: requester, name: requester } },
    // Receipts record no network address.
    src_endpoint: { uid: requester },
    api: {
      operation: operation ?? "unknown",
      request: { uid: receipt.intent_id },
      response: upstream_status === null ? undefined : { code: upstream_status },
    },
    resources: target ? [{ uid: target }] : undefined,
    metadata: {
      version: "1.4.0",
      profiles: ["security_control"],
      product: { name: "Countersign", vendor_name: "Countersign" },
      uid: receipt.id,
      correlation_uid: receipt.action_id ?? undefined,
      log_name: entry.ledger,
      sequence: entry.index,
    },
    unmapped: {
      receipt_hash: receipt.receipt_hash,
      action_hash: receipt.action_hash,
      policy_decision: receipt.policy_decision,
      rules: receipt.rules,
      approvers: receipt.approvals.map(({ approver }) => approver),
      supersedes: receipt.supersedes,
      details: receipt.details,
    },
  };
}
