import { hashBytes, hashJson } from "../hash.ts";
import { canonicalRecord } from "../json/canonical.ts";
import type { JsonObject } from "../json/value.ts";
import type { RefusalCode } from "../refusal.ts";
import type { Signer } from "../token/signing.ts";

const RECEIPT_FORMAT = 1;

export const EXECUTION_STATUSES = ["succeeded", "failed", "not_executed", "unknown"] as const;
export type ExecutionStatus = (typeof EXECUTION_STATUSES)[number];

export interface ReceiptApproval {
  approver: string;
  roles: string[];
  approved_at: string;
  passkey: JsonObject | null;
}

/** What the gate knows of an outcome. The rest of a receipt is derived from it. */
export interface ReceiptFacts {
  id: string;
  intent_id: string;
  requester: string;
  operation: string | null;
  /** `read`, `write` or another of the policy's types. */
  operation_type: string | null;
  policy_decision: string | null;
  policy_hash: string | null;
  /** The ids of the rules that matched. */
  rules: string[];
  risk_score: number | null;
  risk_level: string | null;
  execution_status: ExecutionStatus;
  refusal: RefusalCode | null;
  approvals: ReceiptApproval[];
  action_id: string | null;
  action_hash: string | null;
  request_digest: string | null;
  iss: string | null;
  jti: string | null;
  upstream_status: number | null;
  upstream_request_id: string | null;
  response_hash: string | null;
  requested_at: string;
  approved_at: string | null;
  executed_at: string | null;
  supersedes: string | null;
  /** The session that the call belongs to. Release 0.1.0 wrote neither this nor the next two. */
  session?: string | null;
  /** Of the facts that were looked up, with a salt that is kept beside the receipt. */
  facts_hash?: string | null;
  /** The person whose connected agent made the call, or whose own upstream account it used. */
  on_behalf_of?: string | null;
  /** The work that the agent said this call belongs to. */
  work_id: string | null;
  /** What a `gate.*` receipt changed, or what shadow rules and observe mode saw. Never a call's parameters. */
  details: JsonObject | null;
}

export interface Receipt extends ReceiptFacts {
  format: number;
  /** When the ledger took it. */
  recorded_at: string;
  intent_hash: string;
  verification_hash: string;
  verification_status: "verified" | "failed" | "not_executed" | "unknown";
  kid: string;
  receipt_hash: string;
  signature: string;
}

export type ReceiptDraft = Pick<ReceiptFacts, "id" | "intent_id" | "requester" | "requested_at"> &
  Partial<ReceiptFacts>;

type Unsigned = Omit<Receipt, "receipt_hash" | "signature">;

/** In canonical order, which a receipt that is made from it keeps. */
const BLANK: Unsigned = {
  action_hash: null,
  action_id: null,
  approvals: [],
  approved_at: null,
  details: null,
  executed_at: null,
  execution_status: "not_executed",
  facts_hash: null,
  format: RECEIPT_FORMAT,
  id: "",
  intent_hash: "",
  intent_id: "",
  iss: null,
  jti: null,
  kid: "",
  on_behalf_of: null,
  operation: null,
  operation_type: null,
  policy_decision: null,
  policy_hash: null,
  recorded_at: "",
  refusal: null,
  request_digest: null,
  requested_at: "",
  requester: "",
  response_hash: null,
  risk_level: null,
  risk_score: null,
  rules: [],
  session: null,
  supersedes: null,
  upstream_request_id: null,
  upstream_status: null,
  verification_hash: "",
  verification_status: "unknown",
  work_id: null,
};

export function intentHash(
  facts: Pick<ReceiptFacts, "intent_id" | "operation" | "requester" | "requested_at">,
): string {
  const { intent_id, operation, requester, requested_at } = facts;
  return hashJson({ intent_id, operation, requested_at, requester });
}

export function verificationHash(
  facts: Pick<Receipt, "intent_hash" | "action_hash" | "execution_status">,
): string {
  const { intent_hash, action_hash, execution_status } = facts;
  return hashJson({ action_hash, execution_status, intent_hash });
}

export interface Sealing {
  signer: Signer;
  recordedAt: string;
  /** Whether the action derived from what was sent is the one that was granted. */
  matched: boolean;
}

/** Returns the receipt and the text that the ledger stores for it. */
export function sealReceipt(draft: ReceiptDraft, sealing: Sealing): { receipt: Receipt; text: string } {
  const unsigned: Unsigned = Object.assign({ ...BLANK }, draft);
  const { execution_status } = unsigned;
  const succeeded = sealing.matched ? "verified" : "failed";
  unsigned.format = RECEIPT_FORMAT;
  unsigned.recorded_at = sealing.recordedAt;
  unsigned.intent_hash = intentHash(unsigned);
  unsigned.verification_hash = verificationHash(unsigned);
  unsigned.verification_status = execution_status === "succeeded" ? succeeded : execution_status;
  unsigned.kid = sealing.signer.kid;
  const hashed = canonicalRecord(unsigned);
  const receipt_hash = hashBytes(hashed);
  const signature = sealing.signer.sign(receipt_hash);
  return {
    receipt: Object.assign(unsigned, { receipt_hash, signature }),
    text: `${hashed.slice(0, -1)},"receipt_hash":"${receipt_hash}","signature":"${signature}"}`,
  };
}

/** A receipt without what sealing added, as the draft of one that supersedes it. */
export function factsOf(receipt: Receipt): ReceiptFacts {
  const {
    format,
    recorded_at,
    intent_hash,
    verification_hash,
    verification_status,
    kid,
    receipt_hash,
    signature,
    ...facts
  } = receipt;
  return facts;
}
