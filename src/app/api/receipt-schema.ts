import * as z from "zod";
import { EXECUTION_STATUSES } from "../../kernel/model/ledger/receipt.ts";

const text = z.string();
const optional = text.nullable();

export const receiptSchema = z.object({
  format: z.int(),
  id: text,
  intent_id: text,
  requester: text,
  operation: optional,
  operation_type: optional,
  policy_decision: optional,
  policy_hash: optional,
  rules: z.array(text),
  risk_score: z.int().nullable(),
  risk_level: optional,
  execution_status: z.enum(EXECUTION_STATUSES),
  refusal: optional,
  approvals: z.array(
    z.object({ approver: text, roles: z.array(text), approved_at: text, passkey: z.unknown() }),
  ),
  action_id: optional,
  action_hash: optional,
  request_digest: optional,
  iss: optional,
  jti: optional,
  upstream_status: z.int().nullable(),
  upstream_request_id: optional,
  response_hash: optional,
  requested_at: text,
  approved_at: optional,
  executed_at: optional,
  recorded_at: text,
  supersedes: optional,
  session: optional.optional(),
  facts_hash: optional.optional(),
  on_behalf_of: optional.optional(),
  work_id: optional,
  details: z.record(text, z.unknown()).nullable(),
  intent_hash: text,
  verification_hash: text,
  verification_status: text,
  kid: text,
  receipt_hash: text,
  signature: text,
});
