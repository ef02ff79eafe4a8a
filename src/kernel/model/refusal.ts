import { type CallOutcome, describeOutcome, outcomeSentence } from "./outcome.ts";
/** Every way the gateway says no, with its HTTP status and title. */
export const REFUSALS = {
  bad_request: [400, "Bad request"],
  ambiguous_request: [400, "Ambiguous request"],
  unknown_caller: [401, "Unknown caller"],
  inactive_caller: [401, "Inactive caller"],
  policy_blocked: [403, "Blocked by policy"],
  approval_denied: [403, "Approval denied"],
  killed: [403, "Stopped by a kill switch"],
  budget_exceeded: [403, "Budget exceeded"],
  monitor_stale: [403, "Monitoring is stale"],
  forbidden: [403, "Forbidden"],
  connection_required: [403, "Connection required"],
  token_invalid: [403, "Invalid token"],
  token_expired: [403, "Expired token"],
  token_not_yet_valid: [403, "Token not yet valid"],
  wrong_audience: [403, "Token for another gateway"],
  wrong_subject: [403, "Token for another agent"],
  digest_mismatch: [403, "Not what was approved"],
  token_spent: [403, "Token already spent"],
  token_void: [403, "Void grant"],
  not_found: [404, "Not found"],
  already_executed: [409, "Already executed"],
  conflict: [409, "Conflict"],
  precondition_failed: [412, "Precondition failed"],
  too_large: [413, "Too large"],
  approval_pending: [428, "Approval pending"],
  rate_limited: [429, "Rate limited"],
  outcome_unknown: [502, "Outcome unknown"],
  unavailable: [503, "Unavailable"],
} as const;

export type RefusalCode = keyof typeof REFUSALS;

/** A plain value, so that it crosses Durable Object calls unchanged. */
export interface Refusal {
  refused: RefusalCode;
  detail: string;
  /** Replaces the code's usual HTTP status. */
  status?: number;
  /** The receipt that records this refusal. */
  receiptId?: string;
  actionId?: string;
  /** What became of the attempt that this request repeats. "unchecked" if there may be one, and nobody could look. */
  earlier?: CallOutcome | "unchecked";
  /** The same request with the same key is safe, and may settle an unknown outcome. */
  retryable?: true;
  /** Replaces the usual lead of its message, where "NOT EXECUTED" could mislead. */
  lead?: "FAILED" | "NOT SENT" | "OUTCOME UNKNOWN";
  /** More members for the reply's `error` object. */
  facts?: Record<string, unknown>;
}

export function refuse(
  code: RefusalCode,
  detail: string,
  more: Omit<Refusal, "refused" | "detail"> = {},
): Refusal {
  return { refused: code, detail, ...more };
}

/** Never pass it a caller's own JSON, which could hold a `refused` key: wrap that first. */
export function isRefusal(value: unknown): value is Refusal {
  return typeof value === "object" && value !== null && "refused" in value;
}

export function refusalStatus(refusal: Refusal): number {
  return refusal.status ?? REFUSALS[refusal.refused][0];
}

const LEADS: Partial<Record<RefusalCode, string>> = {
  already_executed: "ALREADY EXECUTED",
  outcome_unknown: "OUTCOME UNKNOWN",
};

/** For a request that asks what became of a call. Refused before anyone looked, it cannot say that the call has not run. */
export function unanswered(refusal: Refusal): Refusal {
  if (typeof refusal.earlier === "object") return refusal;
  const detail = `What became of the call could not be read. ${refusal.detail}`;
  return { ...refusal, earlier: undefined, lead: "OUTCOME UNKNOWN", detail };
}

/** Leads with whether the call ran, which is the one thing a model must not get wrong. */
export function refusalMessage({ refused, detail, earlier, ...refusal }: Refusal): string {
  if (earlier === "unchecked")
    return `NOT SENT: ${detail} If an earlier request had this Idempotency-Key, that one may have run: keep the key when you retry.`;
  const own = refusal.lead ?? LEADS[refused];
  if (!earlier) return `${own ?? "NOT EXECUTED"}: ${detail}`;
  const lead =
    refused === "outcome_unknown" && !describeOutcome(earlier).ran ? own : describeOutcome(earlier).lead;
  return `${lead}: ${outcomeSentence(earlier, "An earlier attempt")} ${detail}`;
}
