import { hashBytes, hashJson } from "../hash.ts";
import { canonicalJson } from "../json/canonical.ts";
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

const NOTHING_KNOWN = {
  operation: null,
  operation_type: null,
  policy_decision: null,
  policy_hash: null,
  rules: [],
  risk_score: null,
  risk_level: null,
  execution_status: "not_executed",
  refusal: null,
  approvals: [],
  action_id: null,
  action_hash: null,
  request_digest: null,
  iss: null,
  jti: null,
  upstream_status: null,
  upstream_request_id: null,
  response_hash: null,
  approved_at: null,
  executed_at: null,
  supersedes: null,
  session: null,
  facts_hash: null,
  on_behalf_of: null,
  work_id: null,
  details: null,
} satisfies Partial<ReceiptFacts>;

export function intentHash(
  facts: Pick<ReceiptFacts, "intent_id" | "operation" | "requester" | "requested_at">,
): string {
  const { intent_id, operation, requester, requested_at } = facts;
  return hashJson({ intent_id, operation, requester, requested_at });
}

export function verificationHash(
  facts: Pick<Receipt, "intent_hash" | "action_hash" | "execution_status">,
): string {
  const { intent_hash, action_hash, execution_status } = facts;
  return hashJson({ intent_hash, action_hash, execution_status });
}

export interface Sealing {
  signer: Signer;
  recordedAt: string;
  /** Whether the action derived from what was sent is the one that was granted. */
  matched: boolean;
}

/** Returns the receipt and the text that the ledger stores for it. */
export function sealReceipt(draft: ReceiptDraft, sealing: Sealing): { receipt: Receipt; text: string } {
  const facts: ReceiptFacts = { ...NOTHING_KNOWN, ...draft };
  const { action_hash, execution_status } = facts;
  const intent_hash = intentHash(facts);
  const succeeded = sealing.matched ? "verified" : "failed";
  const unsigned: Omit<Receipt, "receipt_hash" | "signature"> = {
    ...facts,
    format: RECEIPT_FORMAT,
    recorded_at: sealing.recordedAt,
    intent_hash,
    verification_hash: verificationHash({ intent_hash, action_hash, execution_status }),
    verification_status: execution_status === "succeeded" ? succeeded : execution_status,
    kid: sealing.signer.kid,
  };
  const hashed = canonicalJson(unsigned);
  const receipt_hash = hashBytes(hashed);
  const signature = sealing.signer.sign(receipt_hash);
  return {
    receipt: { ...unsigned, receipt_hash, signature },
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
