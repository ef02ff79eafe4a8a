const hash = `sha256:${"5a".repeat(32)}`;

/** The facts of an allowed call that succeeded. */
export const TYPICAL_RECEIPT = {
  intent_id: "req_mjl2x9k04f1c2a9be07d35c618",
  requester: "support-agent",
  operation: "pay.refund",
  operation_type: "transfer_funds",
  policy_decision: "ALLOW",
  policy_hash: hash,
  rules: ["refunds"],
  risk_score: 40,
  risk_level: "MEDIUM",
  execution_status: "succeeded",
  action_hash: hash,
  request_digest: hash,
  upstream_status: 200,
  response_hash: hash,
  requested_at: "2026-01-31T09:00:00.000Z",
  executed_at: "2026-01-31T09:00:00.004Z",
};
